"""One connection to channel_ingress.db, and its transactions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import apsw

from ingress.inbox import identity
from ingress.inbox.storage.lock import WriteLock
from ingress.platform import clock, log, sqlite
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.registry import WorkKind

# Migration n is the files of schema/n, in the order of their names.
MIGRATIONS = [
    "".join(file.read_text("utf-8") for file in sorted(folder.glob("*.sql")))
    for folder in sorted(Path(__file__).with_name("schema").iterdir(), key=lambda folder: int(folder.name))
]

# This is only a safety limit. The scheduler checkpoints much earlier, without blocking the writers.
_CHECKPOINT_PAGES = 50_000
_TALLY = """
    INSERT INTO ingress_traffic VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET amount = amount + excluded.amount
"""


class Unavailable(Refused):
    """Nothing was written to the inbox that the next start will open."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"the inbox cannot be written: {cause}", "inbox_unavailable")


class Busy(Unavailable):
    def __init__(self) -> None:
        super().__init__("another process holds its write lock")


class Moved(Unavailable):
    def __init__(self) -> None:
        super().__init__("its files were deleted, moved or replaced while it was open")


class Inbox:
    """A connection for one thread at a time.

    The log lines, tallies and notifications of a transaction take effect only if it commits.
    """

    def __init__(
        self, home: Home, *, read_only: bool = False, urgent: bool = False, even_if_moved: bool = False
    ) -> None:
        """Within the service, this opens only the files that the service started with.

        If they are gone it raises Moved. With `even_if_moved` it reads as empty and refuses every write until
        they are back, so that a restarted process can still answer 503 and raise the alert.
        """
        self.home = home
        self._connected = not identity.moved(home)
        if not (self._connected or even_if_moved):
            raise Moved
        self.db = _connect(home, read_only) if self._connected else sqlite.empty(MIGRATIONS)
        self.identity = identity.pinned(home) or identity.Identity(home)
        self.now = clock.now()
        self.tallies: defaultdict[str, float] = defaultdict(int)
        # What remembering.py has read in this transaction. None outside a transaction.
        self.remembered: dict[object, Any] | None = None
        self._urgent = urgent
        self._records: list[log.Record] = []
        self._wanted: set[WorkKind] = set()
        # Outside the service there is no process to notify, and the scheduler finds the work.
        self.notify: Callable[[WorkKind], object] = lambda _: None

    def __enter__(self) -> "Inbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()
        if "lock" in vars(self):
            self.lock.close()

    @contextmanager
    def transaction(self, timeout: float = sqlite.BUSY_SECONDS) -> Iterator[None]:
        """One durable write, at the time `now`. Raises Unavailable."""
        give_up_at = clock.steady() + timeout
        if not self.lock.acquire(timeout):
            raise Busy
        try:
            self._require_in_place()
            # Only a program from outside the service can make SQLite itself wait.
            self.db.set_busy_timeout(max(1, int((give_up_at - clock.steady()) * 1000)))
            with sqlite.immediate(self.db):
                self.now, self.remembered = clock.now(), {}
                yield
                if self.tallies:
                    minute = int(self.now // 60)
                    self.db.executemany(_TALLY, [(minute, *tally) for tally in self.tallies.items()])
            # Check again after the commit, because the caller will now act on it: answer 200, run a turn or
            # send.
            self._require_in_place()
        except apsw.BusyError:
            raise Busy from None
        except sqlite.STORAGE_ERRORS as error:
            raise Unavailable(error) from None
        finally:
            self.remembered = None
            self._release()
            records, wanted = self._records, self._wanted
            self._records, self._wanted, self.tallies = [], set(), defaultdict(int)
        for work in wanted:
            self.notify(work)
        if records:
            log.emit(records)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction that an exception undoes, together with its log lines and tallies."""
        records, tallies = len(self._records), self.tallies.copy()
        try:
            with self.db:
                yield
        except BaseException:
            del self._records[records:]
            self.tallies = tallies
            self.clear_remembered()
            raise

    def clear_remembered(self) -> None:
        """Call this after changing something that a `remembered` function reads."""
        if self.remembered:
            self.remembered.clear()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A read transaction, in which all queries see the same state."""
        self.now = clock.now()
        with self.db:
            yield

    def has_row(self, query: str, *values: Any) -> bool:
        """Whether a `SELECT 1` finds anything."""
        return self.db.execute(query, values).get is not None

    def column(self, query: str, *values: Any) -> list[Any]:
        """The values of a query that selects one column."""
        return [value for (value,) in self.db.execute(query, values)]

    def wal_pages(self) -> int:
        """How many pages of the WAL have not been copied into the database yet."""
        _, written, copied = self.db.execute("PRAGMA wal_checkpoint(NOOP)").get
        return int(written - copied)

    def checkpoint(self, *, truncate: bool = True) -> Unavailable | None:
        """Copy the WAL into the database and reset it. Truncating it also removes old copies of erased text.

        Returns the error if it failed. Busy means that a reader or a writer was in the way.
        """
        try:
            # Nearly all the copying needs no lock: each pass leaves only what was written during it.
            for _ in range(2):
                self.db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            if not self.lock.acquire(0.1):
                return Busy()
            try:
                self.db.set_busy_timeout(5)
                self.db.wal_checkpoint(
                    mode=apsw.SQLITE_CHECKPOINT_TRUNCATE if truncate else apsw.SQLITE_CHECKPOINT_RESTART
                )
            finally:
                self._release()
        except apsw.BusyError:
            return Busy()
        except sqlite.STORAGE_ERRORS as error:
            return Unavailable(error)
        return None

    def log(self, level: log.Level, event: str, /, **fields: object) -> None:
        self._records.append((level, event, fields))

    def wake(self, work: WorkKind, wanted: bool = True) -> None:
        """After the commit, `ProcessRegistry.wake` notifies a process that has room for this work."""
        (self._wanted.add if wanted else self._wanted.discard)(work)

    def _require_in_place(self) -> None:
        if self.identity.moved():
            raise Moved
        if not self._connected:
            self.db, self._connected = _connect(self.home, read_only=False), True

    def _release(self) -> None:
        self.lock.release()
        self.db.set_busy_timeout(sqlite.BUSY_SECONDS * 1000)

    @cached_property
    def lock(self) -> WriteLock:
        return WriteLock(self.home, urgent=self._urgent)


def _connect(home: Home, read_only: bool) -> apsw.Connection:
    connection = sqlite.connect(home.inbox, MIGRATIONS, read_only=read_only)
    connection.pragma("wal_autocheckpoint", _CHECKPOINT_PAGES)
    return connection
