"""The one record of each conversation, in sessions.db. A model's history is its latest part."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Self

import apsw
import orjson

from ingress.conversations import search_terms
from ingress.conversations.message import Message
from ingress.platform import clock, sqlite
from ingress.platform.digests import digest
from ingress.platform.home import Home

MIGRATIONS = tuple(
    path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("schema").glob("*.sql"))
)
COLUMNS = ", ".join(Message._fields)

_BATCH = 200
_INSERT = f"""
    INSERT INTO messages (chat, agent, turn, at, {COLUMNS}) VALUES (?, ?, ?, ?{", ?" * len(Message._fields)})
"""
# A long text is cut, so that it does not push all the other messages out of the model's history.
_RECENT = f"""
    SELECT turn, {COLUMNS.replace("text", "substr(text, 1, 8000)")} FROM messages
    WHERE chat = ? AND agent = ? ORDER BY turn DESC, id DESC
"""
_QUOTED = f"""
    SELECT {COLUMNS} FROM messages WHERE chat = ?1 AND agent = ?2
        AND (line_id = ?3 OR (event = ?3 AND speaker != 'customer'))
    ORDER BY turn DESC, id DESC LIMIT 1
"""
# A turn from schema 1 has no event, and is known by its messages.
_DELETE_EARLIER_RUN = """
    DELETE FROM messages WHERE chat = ?1 AND turn IN (
        SELECT turn FROM messages
        WHERE chat = ?1 AND (event = ?2 OR (event IS NULL AND line_id = ?3 AND ?4 != 'edit')))
"""
_DELETE_OLDEST = """
    DELETE FROM messages WHERE chat = ?1 AND agent = ?2 AND turn <= (
        SELECT DISTINCT turn FROM messages WHERE chat = ?1 AND agent = ?2
        ORDER BY turn DESC LIMIT 1 OFFSET ?3)
"""
# The messages themselves, and the answers that may repeat them: those to the messages and to their quotes.
_DELETE_MESSAGES = """
    WITH unsent AS (SELECT id, chat, line_id FROM messages WHERE line_id IN (SELECT value FROM json_each(?))),
    turns AS (
        SELECT m.chat, m.turn FROM unsent u CROSS JOIN messages m USING (chat)
        WHERE m.id = u.id OR m.quotes = u.line_id)
    DELETE FROM messages WHERE id IN (
        SELECT id FROM unsent
        UNION ALL
        SELECT id FROM turns CROSS JOIN messages USING (chat, turn)
        WHERE speaker = 'employee' OR kind = 'merged')
"""
# History from schema 1 names no sender, so in a group any of it may be the person's.
_OF_PERSON = """
    WITH own AS MATERIALIZED (
        SELECT id, chat, line_id, event FROM messages
        WHERE sender = ?1 OR chat IN (SELECT value FROM json_each(?2))
            OR (sender IS NULL AND event IS NULL AND chat IN (SELECT value FROM json_each(?3)))),
    quoting AS (
        SELECT chat, turn FROM messages WHERE chat IN (SELECT chat FROM own)
            AND quotes IN (SELECT line_id FROM own UNION SELECT event FROM own))
    SELECT id FROM quoting CROSS JOIN messages USING (chat, turn) WHERE speaker = 'employee'
    UNION SELECT id FROM own
"""


class _Record(NamedTuple):
    chat: str
    agent: str
    messages: Sequence[Message]
    keep: int | None


class History:
    """The threads of a worker may share one History for `recent`, `quoted` and `record`.

    The methods that erase do not create the database. They return the number of erased messages.
    """

    def __init__(self, home: Home) -> None:
        self._path = home.sessions
        self._connection: apsw.Connection | None = None
        self._lock = threading.Lock()
        self._unrecorded: deque[tuple[_Record, Future[None]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            self._connection.close()

    def recent(self, chat: str, agent: str, turns: int, characters: int) -> list[list[Message]]:
        """The messages of each of the latest turns that fit both bounds, oldest first."""
        found = []
        with self._lock, closing(self._db.execute(_RECENT, (chat, agent))) as rows:
            for _, of_turn in itertools.islice(itertools.groupby(rows, itemgetter(0)), turns):
                messages = [Message._make(row[1:]) for row in of_turn]
                if (characters := characters - sum(len(message.text) for message in messages)) < 0:
                    break
                found.append(messages[::-1])
        return found[::-1]

    def quoted(self, chat: str, agent: str, quotes: str) -> Message | None:
        """The message that a `Message.quotes` stands for, as last edited."""
        with self._lock:
            row = self._db.execute(_QUOTED, (chat, agent, quotes)).get
        return Message._make(row) if row else None

    def has_text_of(self, chat: str, event: str) -> bool | None:
        """None if that cannot be told, since a turn from schema 1 does not name its event."""
        if not self._path.exists():
            return False
        query = """
            SELECT max(event IS NOT NULL) FROM messages
            WHERE chat = ? AND speaker = 'customer' AND (event = ? OR event IS NULL)
        """
        with self._lock:
            named = self._db.execute(query, (chat, event)).get
        if named is None:
            return False
        return True if named else None

    def record(self, chat: str, agent: str, messages: Sequence[Message], keep: int | None = None) -> None:
        """Add messages that belong together: a turn with its answer, or any that had no turn.

        They replace what was recorded for the same event. With `keep`, only that many turns stay.
        """
        result: Future[None] = Future()
        self._unrecorded.append((_Record(chat, agent, messages, keep), result))
        with self._lock:
            # The first thread to get the lock commits the records of all that are waiting, and sets their
            # results.
            if not result.done():
                self._commit_waiting()
        result.result()

    def _commit_waiting(self) -> None:
        waiting = [self._unrecorded.popleft() for _ in range(len(self._unrecorded))]
        try:
            with sqlite.immediate(self._db):
                for record, _ in waiting:
                    self._insert(*record)
        except BaseException as error:
            for _, result in waiting:
                result.set_exception(error)
        else:
            for _, result in waiting:
                result.set_result(None)

    def _insert(self, chat: str, agent: str, messages: Sequence[Message], keep: int | None) -> None:
        db, first, now = self._db, messages[0], clock.now()
        turn = db.execute("SELECT ifnull(max(turn), 0) + 1 FROM messages WHERE chat = ?", (chat,)).get
        # Every worker waits for this transaction, so a deletion that can find nothing is not run.
        if turn > 1:
            db.execute(_DELETE_EARLIER_RUN, (chat, first.event, first.line_id, first.kind))
        db.executemany(_INSERT, [(chat, agent, turn, now, *one) for one in self._without_erased(messages)])
        if keep is not None and turn > keep:
            db.execute(_DELETE_OLDEST, (chat, agent, keep))

    def _without_erased(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Leave out erased messages and their answer. An erasure can come before the turn records them."""
        named = orjson.dumps(
            [name for one in messages for name in (one.line_id, one.quotes, one.event) if name]
        )
        query = "SELECT message FROM erased WHERE message IN (SELECT value FROM json_each(?))"
        if erased := {line_id for (line_id,) in self._db.execute(query, (named.decode(),))}:
            said = (one for one in messages if one.speaker != "employee")
            return [one for one in said if erased.isdisjoint((one.line_id, one.event))]
        return messages

    def erase_chat(self, chat: str, agent: str | None = None) -> int:
        if not self._path.exists():
            return 0
        return self._erase("chat = ? AND agent = coalesce(?, agent)", chat, agent)

    def erase_messages(self, message_ids: Collection[str]) -> int:
        """Erase these messages with their edits and answers, and refuse to record them later."""
        if not (message_ids and self._path.exists()):
            return 0
        line_ids = orjson.dumps([digest(message_id) for message_id in set(message_ids)]).decode()
        with sqlite.immediate(self._db):
            self._db.execute(
                "INSERT OR IGNORE INTO erased SELECT value, ? FROM json_each(?)", (clock.now(), line_ids)
            )
            self._db.execute(_DELETE_MESSAGES, (line_ids,))
            count = self._db.changes()
        self._empty_wal()
        return count

    def attachments_of(self, sender: str) -> list[tuple[str, str]]:
        """The chat and the file name of each attachment of this masked sender."""
        query = "SELECT chat, attachment FROM messages WHERE sender = ? AND attachment IS NOT NULL"
        return list(self._db.execute(query, (sender,))) if self._path.exists() else []

    def erase_person(
        self, sender: str, own_chats: Sequence[str], groups: Sequence[str], unfinished_events: Sequence[str]
    ) -> int:
        """Erase what they said and what may repeat it, and refuse to record those events later.

        With such events it does create the database, since a running turn may be the first to write.
        """
        if not (unfinished_events or self._path.exists()):
            return 0
        with sqlite.immediate(self._db):
            self._db.executemany(
                "INSERT OR IGNORE INTO erased VALUES (?, ?)",
                [(one, clock.now()) for one in unfinished_events],
            )
        chats = (orjson.dumps(listed).decode() for listed in (own_chats, groups))
        ids = [found for (found,) in self._db.execute(_OF_PERSON, (sender, *chats))]
        return self._erase("id IN (SELECT value FROM json_each(?))", orjson.dumps(ids).decode())

    def expire(self, before: float) -> int:
        if not self._path.exists():
            return 0
        self._delete("erased", "message", "at < ?", before)
        return self._erase("at < ?", before)

    @property
    def _db(self) -> apsw.Connection:
        if not self._connection:
            self._connection = sqlite.connect(self._path, MIGRATIONS)
            self._connection.set_busy_handler(_try_again)
            self._connection.create_scalar_function(
                "search_terms", lambda *text: search_terms.of_message(str(*text)), 1, deterministic=True
            )
        return self._connection

    def _erase(self, where: str, *values: str | float | None) -> int:
        count = self._delete("messages", "id", where, *values)
        self._empty_wal()
        return count

    def _empty_wal(self) -> None:
        # secure_delete clears the pages, but their older copies stay in the WAL until it is emptied.
        # Done even for no rows, so that repeating a call that raised BusyError finishes its work.
        give_up_at = time.monotonic() + sqlite.BUSY_SECONDS
        while True:
            try:
                self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                return
            except apsw.BusyError:
                # While another connection is checkpointing, SQLite fails at once and skips the busy handler.
                if time.monotonic() > give_up_at:
                    raise
                time.sleep(0.005)

    def _delete(self, table: str, key: str, where: str, *values: str | float | None) -> int:
        batch = f"DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} WHERE {where} LIMIT {_BATCH})"
        count = 0
        while True:
            self._db.execute(batch, values)
            count += self._db.changes()
            if self._db.changes() < _BATCH:
                return count
            # A batch is slow if the search index has it, so waiting turns get the lock in between.
            time.sleep(0.003)


def _try_again(tries: int) -> bool:
    # SQLite's own handler sleeps longer and longer, and so starves whoever has waited longest.
    time.sleep(0.001)
    return tries < sqlite.BUSY_SECONDS * 1000
