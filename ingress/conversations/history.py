"""What the model runtimes remember of each conversation, in sessions.db."""

import threading
import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import closing
from typing import NamedTuple, Self

import apsw
import orjson

from ingress.platform import clock, sqlite
from ingress.platform.digests import digest
from ingress.platform.home import Home

MIGRATIONS = (
    """
    CREATE TABLE exchanges (
        id INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        at REAL NOT NULL,
        said TEXT NOT NULL,
        answer TEXT NOT NULL
    ) STRICT;
    CREATE INDEX exchanges_by_session ON exchanges (session_id, agent_id);
    CREATE INDEX exchanges_by_age ON exchanges (at);

    -- The digests of the LINE messages that an exchange answered.
    CREATE TABLE messages (
        message TEXT PRIMARY KEY,
        exchange INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX messages_by_exchange ON messages (exchange);

    -- An erasure can overtake the turn that is about to record the message.
    CREATE TABLE erased (message TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;
    CREATE INDEX erased_by_age ON erased (at);
    """,
)

_BATCH = 200
_AMONG = "message IN (SELECT value FROM json_each(?))"
_OF_MESSAGES = f"id IN (SELECT exchange FROM messages WHERE {_AMONG})"


class Exchange(NamedTuple):
    said: str
    answer: str


class _Record(NamedTuple):
    session_id: str
    agent_id: str
    messages: str
    exchange: Exchange
    keep: int


class History:
    """A worker's turns may share one for `recent` and `record`.

    Erasing creates no database, and returns how many exchanges went.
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

    def recent(self, session_id: str, agent_id: str, turns: int, characters: int) -> list[Exchange]:
        """The latest exchanges that fit both bounds, oldest first."""
        query = """
            SELECT said, answer FROM exchanges WHERE session_id = ? AND agent_id = ? ORDER BY id DESC LIMIT ?
        """
        found = []
        with self._lock, closing(self._db.execute(query, (session_id, agent_id, turns))) as rows:
            for said, answer in rows:
                if (characters := characters - len(said) - len(answer)) < 0:
                    break
                found.append(Exchange(said, answer))
        return found[::-1]

    def record(
        self, session_id: str, agent_id: str, message_ids: Collection[str], exchange: Exchange, keep: int
    ) -> None:
        """Add an exchange, in place of an earlier run on the same messages, and keep the last `keep`."""
        result: Future[None] = Future()
        self._unrecorded.append(
            (_Record(session_id, agent_id, _digests(message_ids), exchange, keep), result)
        )
        with self._lock:
            # Whoever gets here first commits for all who are waiting, and tells each how it went.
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

    def _insert(self, session_id: str, agent_id: str, messages: str, exchange: Exchange, keep: int) -> None:
        db = self._db
        if db.execute(f"SELECT count(*) FROM erased WHERE {_AMONG}", (messages,)).get:
            return
        db.execute(f"DELETE FROM exchanges WHERE {_OF_MESSAGES}", (messages,))
        db.execute(
            "INSERT INTO exchanges VALUES (NULL, ?, ?, ?, ?, ?)",
            (session_id, agent_id, clock.now(), *exchange),
        )
        db.execute(
            "INSERT INTO messages SELECT value, ? FROM json_each(?)", (db.last_insert_rowid(), messages)
        )
        db.execute(
            "DELETE FROM exchanges WHERE id IN (SELECT id FROM exchanges"
            " WHERE session_id = ? AND agent_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            (session_id, agent_id, keep),
        )

    def erase_session(self, session_id: str, agent_id: str | None = None) -> int:
        if not self._path.exists():
            return 0
        return self._erase("session_id = ? AND agent_id = coalesce(?, agent_id)", session_id, agent_id)

    def erase_messages(self, message_ids: Collection[str]) -> int:
        """Erase every exchange that answered one of these, and refuse to record them later."""
        if not (message_ids and self._path.exists()):
            return 0
        messages = _digests(message_ids)
        self._db.execute(
            "INSERT OR IGNORE INTO erased SELECT value, ? FROM json_each(?)", (clock.now(), messages)
        )
        return self._erase(_OF_MESSAGES, messages)

    def expire(self, before: float) -> int:
        if not self._path.exists():
            return 0
        self._delete("erased", "message", "at < ?", before)
        return self._erase("at < ?", before)

    @property
    def _db(self) -> apsw.Connection:
        if not self._connection:
            self._connection = sqlite.connect(self._path, MIGRATIONS)
            self._connection.pragma("foreign_keys", "ON")
            self._connection.set_busy_handler(_try_again)
        return self._connection

    def _erase(self, where: str, *values: str | float | None) -> int:
        count = self._delete("exchanges", "id", where, *values)
        # secure_delete clears the pages, but their older copies stay in the WAL until it is emptied.
        # Done even for no rows, so that repeating a call that raised BusyError finishes its work.
        self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        return count

    def _delete(self, table: str, key: str, where: str, *values: str | float | None) -> int:
        batch = f"DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} WHERE {where} LIMIT {_BATCH})"
        count = 0
        while True:
            self._db.execute(batch, values)
            count += self._db.changes()
            if self._db.changes() < _BATCH:
                return count


def _try_again(tries: int) -> bool:
    # SQLite's own handler sleeps longer and longer, and so starves whoever has waited longest.
    time.sleep(0.001)
    return tries < sqlite.BUSY_SECONDS * 1000


def _digests(message_ids: Collection[str]) -> str:
    return orjson.dumps([digest(message_id) for message_id in set(message_ids)]).decode()
