"""The queue of each receiver of copies, and the counts that show its health."""

from typing import Literal, NamedTuple

import orjson

from ingress.inbox.storage.connection import Inbox
from ingress.line import outgoing_webhook
from ingress.line.webhook import LineEvent
from ingress.platform.backoff import doubling

_Counter = Literal["delivered", "failed_requests", "missed_expired", "missed_unsent", "reported"]

# A refused event is tried again after 1, 2, 4... seconds, and at least this often.
_LONGEST_WAIT_SECONDS = 300
_QUEUE = """
    INSERT INTO ingress_copies
        (receiver, seq, destination, credential, account_name, chat, sender, message_id, received_at,
         event, request)
    SELECT ?1, seq, account, credential, ?3, chat, sender, message_id, received_at, ?4, ?5
    FROM ingress_events e
    WHERE seq = ?2
        AND NOT EXISTS (SELECT 1 FROM ingress_unsent WHERE chat = e.chat AND message_id = e.message_id)
"""
# A wait of more than _LONGEST_WAIT_SECONDS was set before the clock was set back, so it is ignored.
_DUE = f"""
    SELECT seq, destination, credential, account_name, event, request, refusals
    FROM ingress_copies INDEXED BY copies_in_order
    WHERE receiver = ?1 AND chat NOT IN (
        SELECT chat FROM ingress_copies INDEXED BY copies_refused
        WHERE receiver = ?1 AND retry_at > ?2 AND retry_at <= ?2 + {_LONGEST_WAIT_SECONDS})
    ORDER BY seq LIMIT ?3
"""
# Only the front of the table is looked at, since it is in the order of arrival.
_EXPIRED = """
    SELECT id FROM (SELECT rowid AS id, received_at FROM ingress_copies ORDER BY rowid LIMIT ?2)
    WHERE received_at < ?1
"""


class Copy(NamedTuple):
    """The columns are explained in the schema."""

    seq: int
    destination: str
    credential: str
    account_name: str
    event: bytes
    request: bytes | None
    refusals: int


class Counts(NamedTuple):
    delivered: int = 0
    failed_requests: int = 0
    missed_expired: int = 0
    missed_unsent: int = 0
    reported: int = 0
    error: str | None = None


def queue(inbox: Inbox, receiver: str, seq: int, account_name: str, event: LineEvent) -> None:
    """Queue a copy for the receiver. Call this in the transaction that accepts the event."""
    text = outgoing_webhook.event_json(event, with_reply_token=False)
    inbox.db.execute(_QUEUE, (receiver, seq, account_name, text, event.request))
    if not inbox.db.changes():
        # The unsend of this message arrived before the message itself.
        _count(inbox, receiver, "missed_unsent")


def due(inbox: Inbox, receiver: str, now: float, limit: int) -> list[Copy]:
    """Oldest first, without the chats that wait behind a refused event."""
    return list(map(Copy._make, inbox.db.execute(_DUE, (receiver, now, limit))))


def record_delivery(inbox: Inbox, receiver: str, sent: list[Copy]) -> None:
    inbox.db.execute(
        "DELETE FROM ingress_copies WHERE receiver = ? AND seq IN (SELECT value FROM json_each(?))",
        (receiver, orjson.dumps([copy.seq for copy in sent]).decode()),
    )
    _count(inbox, receiver, "delivered", inbox.db.changes())
    _set_error(inbox, receiver, None)


def record_failure(inbox: Inbox, receiver: str, error: str, refused: Copy | None) -> None:
    """If the receiver has `refused` one event, that event's chat waits, and the other chats go on."""
    _count(inbox, receiver, "failed_requests")
    _set_error(inbox, receiver, error)
    if refused:
        wait = doubling(refused.refusals, first=1, longest=_LONGEST_WAIT_SECONDS)
        inbox.db.execute(
            "UPDATE ingress_copies SET refusals = refusals + 1, retry_at = ? WHERE receiver = ? AND seq = ?",
            (inbox.now + wait, receiver, refused.seq),
        )


def erase_message(inbox: Inbox, chat: str, message_id: str) -> None:
    query = "DELETE FROM ingress_copies WHERE message_id = ? AND chat = ? RETURNING receiver"
    for receiver in inbox.column(query, message_id, chat):
        _count(inbox, receiver, "missed_unsent")


def any_expired(inbox: Inbox, before: float, limit: int) -> bool:
    return inbox.has_row(f"{_EXPIRED} LIMIT 1", before, limit)


def expire(inbox: Inbox, before: float, limit: int) -> None:
    query = f"DELETE FROM ingress_copies WHERE rowid IN ({_EXPIRED}) RETURNING receiver"
    for receiver in inbox.column(query, before, limit):
        _count(inbox, receiver, "missed_expired")


def counts(inbox: Inbox, receiver: str) -> Counts:
    query = f"SELECT {', '.join(Counts._fields)} FROM ingress_copy_receivers WHERE receiver = ?"
    return Counts(*inbox.db.execute(query, (receiver,)).get or ())


def backlog(inbox: Inbox, receiver: str) -> int:
    return int(inbox.db.execute("SELECT count(*) FROM ingress_copies WHERE receiver = ?", (receiver,)).get)


def oldest_wait(inbox: Inbox, receiver: str) -> float:
    """In seconds. It is 0 if nothing is waiting."""
    query = "SELECT received_at FROM ingress_copies WHERE receiver = ? ORDER BY seq LIMIT 1"
    received_at: float | None = inbox.db.execute(query, (receiver,)).get
    return 0 if received_at is None else max(0, inbox.now - received_at)


def take_unreported(inbox: Inbox, receiver: str) -> int:
    """How many copies have expired since this was last called."""
    found = counts(inbox, receiver)
    _count(inbox, receiver, "reported", missed := found.missed_expired - found.reported)
    return missed


def _count(inbox: Inbox, receiver: str, counter: _Counter, amount: int = 1) -> None:
    inbox.db.execute(
        f"INSERT INTO ingress_copy_receivers (receiver, {counter}) VALUES (?1, ?2)"
        f" ON CONFLICT DO UPDATE SET {counter} = {counter} + ?2",
        (receiver, amount),
    )


def _set_error(inbox: Inbox, receiver: str, error: str | None) -> None:
    inbox.db.execute("UPDATE ingress_copy_receivers SET error = ? WHERE receiver = ?", (error, receiver))
