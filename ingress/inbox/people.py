"""Finding and erasing what the inbox stores about one person.

Their events stay as rows without content, because a redelivery is recognised by the id of its event.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson

from ingress.inbox import chats, events, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import FINISHED, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import mask

_LISTED = "IN (SELECT value FROM json_each(?))"
# The tables that say something about one event, besides the two below.
_BY_EVENT = (
    *("ingress_payload", "ingress_answers", "ingress_kept", "ingress_attempts", "ingress_spare_tokens"),
    *("ingress_resolutions", "ingress_decisions", "ingress_decision_events", "ingress_alert_queue"),
)
# These tables can be large, and their indexes do not begin with seq. So each statement gives the first column
# too. The recursive query jumps from one receiver's part of the index to the next.
_ERASE_COPIES = f"""
    WITH RECURSIVE receivers(name) AS (
        SELECT min(receiver) FROM ingress_copies
        UNION ALL
        SELECT (SELECT min(receiver) FROM ingress_copies WHERE receiver > name)
        FROM receivers WHERE name IS NOT NULL)
    DELETE FROM ingress_copies WHERE receiver IN receivers AND seq {_LISTED}
"""
_ERASE_REPLAY_ITEMS = f"""
    DELETE FROM ingress_replay_items
    WHERE (chat, seq) IN (SELECT chat, seq FROM ingress_events WHERE seq {_LISTED})
"""
# Where another person's event can name this one, as a mention does.
_WITH_MENTIONS = (
    *(("ingress_payload", "event"), ("ingress_payload", "merged"), ("ingress_answers", "content")),
    *(("ingress_kept", "event"), ("ingress_kept", "response"), ("ingress_copies", "event")),
)
_NOBODY = "U" + "0" * 32
_TABLES_WITH = """
    SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name != 'ingress_events' AND c.name = ?
"""


class Person(NamedTuple):
    masked: str
    # None if only the digest was given, and nothing in the inbox has that digest.
    line_id: str | None


class DeliveredFile(NamedTuple):
    agent: str
    path: str
    # The arrival time of the first message that the file was delivered for.
    asked_at: float
    # Whether somebody else was given it too.
    shared: bool


def with_digest(inbox: Inbox, masked: str) -> Person:
    """This reads every event, unless the person has a one-to-one chat."""
    for chat in chats.named(inbox, masked):
        if chat.latest.one_to_one:
            return Person(masked, chat.latest.sender)
    senders = inbox.column("SELECT sender FROM ingress_events UNION SELECT sender FROM ingress_copies")
    return Person(masked, next((one for one in senders if one and mask(one) == masked), None))


def events_of(inbox: Inbox, person: Person) -> list[Event]:
    """This reads every event, so do not call it inside a write transaction."""
    return events.select(inbox, "WHERE ? IN (sender, conversation) ORDER BY seq", person.line_id)


def erase_content(inbox: Inbox, seqs: Sequence[int]) -> None:
    """Close the unfinished events and erase their content.

    A worker that runs one can then write nothing more.
    """
    for event in events.select(inbox, f"WHERE seq {_LISTED}", _json(seqs)):
        if event.status not in FINISHED:
            # The message id stays for now. If the erasure is interrupted, it is needed to find the
            # attachment.
            updates.move(inbox, event, Status.CLOSED, Reason.FORGOTTEN, message_id=event.message_id)
            inbox.wake(event.lane)
    by_seq = [f"DELETE FROM {table} WHERE seq {_LISTED}" for table in _BY_EVENT]
    for statement in (*by_seq, _ERASE_COPIES, _ERASE_REPLAY_ITEMS):
        inbox.db.execute(statement, (_json(seqs),))


def is_forgotten(inbox: Inbox, event: Event) -> bool:
    query = "SELECT reason IS ? FROM ingress_events WHERE seq = ?"
    return bool(inbox.db.execute(query, (Reason.FORGOTTEN, event.seq)).get)


def delivered_files(inbox: Inbox, seqs: Sequence[int]) -> list[DeliveredFile]:
    query = """
        WITH own AS (SELECT value AS seq FROM json_each(?))
        SELECT f.agent, path, min(received_at), max(seq NOT IN own)
        FROM ingress_files f CROSS JOIN ingress_events USING (seq)
        GROUP BY f.agent, path HAVING max(seq IN own)
    """
    return list(map(DeliveredFile._make, inbox.db.execute(query, (_json(seqs),))))


def mentions(inbox: Inbox, person: Person) -> Iterator[tuple[str, str, list[int]]]:
    """Tables and columns, with the rows in which they name the person. Not for use inside a write."""
    for table, column in _WITH_MENTIONS:
        query = f"SELECT rowid FROM {table} WHERE instr(CAST({column} AS TEXT), ?)"
        if rows := inbox.column(query, person.line_id):
            yield table, column, rows


def erase_mentions(inbox: Inbox, person: Person, table: str, column: str, rows: Sequence[int]) -> None:
    inbox.db.execute(
        f"UPDATE {table} SET {column} = CAST(replace(CAST({column} AS TEXT), ?, ?) AS BLOB)"
        f" WHERE rowid {_LISTED}",
        (person.line_id, _NOBODY, _json(rows)),
    )


def erase_records(inbox: Inbox, person: Person, own_chats: Sequence[str]) -> None:
    """Erase the rows that are stored by person or by one-to-one chat.

    The tables are found by their column names.
    """
    names = [name for name in person if name]
    for column, values in (("chat", own_chats), ("sender", names), ("user", names)):
        for table in inbox.column(_TABLES_WITH, column):
            inbox.db.execute(f"DELETE FROM {table} WHERE {column} {_LISTED}", (_json(values),))
    for table, column in (("ingress_throttles", "key"), ("ingress_activity", "metadata")):
        inbox.db.execute(
            f"DELETE FROM {table}"
            f" WHERE EXISTS (SELECT 1 FROM json_each(?) one WHERE instr({table}.{column}, one.value))",
            (_json([*names, *own_chats]),),
        )
    inbox.db.execute("DELETE FROM ingress_outbox WHERE id NOT IN (SELECT id FROM ingress_activity)")


def anonymise(inbox: Inbox, person: Person, seqs: Sequence[int]) -> None:
    """This must be the last step, because afterwards the person's events can no longer be found."""
    for table in ("ingress_files", "ingress_message_ids"):
        inbox.db.execute(f"DELETE FROM {table} WHERE seq {_LISTED}", (_json(seqs),))
    inbox.db.execute(
        f"""
        UPDATE ingress_events SET sender = '', message_id = NULL, token_digest = NULL, detail = NULL,
            chat = iif(conversation = ?, '', chat), conversation = iif(conversation = ?, '', conversation),
            revision = revision + 1
        WHERE seq {_LISTED}
        """,
        (person.line_id, person.line_id, _json(seqs)),
    )


def _json(values: Sequence[int | str]) -> str:
    return orjson.dumps(values).decode()
