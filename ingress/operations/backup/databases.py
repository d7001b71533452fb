"""Copying a database that is in use, checking its integrity, and finding out whether it is open."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import apsw

from ingress.conversations import history
from ingress.inbox.storage import connection as connection_module
from ingress.operations import users
from ingress.operations.backup.work_area import CHUNK, WorkArea
from ingress.platform import sqlite
from ingress.platform.errors import Refused
from ingress.platform.home import Home

_FLAGS = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_NOFOLLOW


def of(home: Home) -> dict[Path, Sequence[str]]:
    """Each with its migrations."""
    return {
        home.inbox: connection_module.MIGRATIONS,
        home.users: users.MIGRATIONS,
        home.sessions: history.MIGRATIONS,
    }


def copy(live: Path, target: Path, area: WorkArea) -> None:
    """Copy the database as it was at one moment, without blocking its writers."""
    with ExitStack() as stack:
        flusher = stack.enter_context(target.open("xb"))
        source = stack.enter_context(closing(apsw.Connection(str(live), flags=_FLAGS)))
        source.set_busy_timeout(sqlite.BUSY_SECONDS * 1000)
        duplicate = stack.enter_context(closing(apsw.Connection(str(target), flags=_FLAGS)))
        duplicate.pragma("journal_mode", "OFF")
        # Without a transaction of our own, every write to the source would start the copy over.
        source.execute("BEGIN")
        pages, page_size = source.pragma("page_count"), source.pragma("page_size")
        area.need(pages * page_size)
        backup = stack.enter_context(duplicate.backup("main", source, "main"))
        while not backup.step(CHUNK // page_size):
            area.wrote(flusher.fileno(), CHUNK)
            area.progress("copy", (pages - backup.remaining) * page_size, pages * page_size)


def fault(path: Path, migrations: Sequence[str]) -> str | None:
    """What is wrong with the database, or None. This reads all of it and changes nothing."""
    if cause := sqlite.orphaned_wal(path):
        return cause
    try:
        with closing(apsw.Connection(str(path), flags=_FLAGS)) as connection:
            connection.set_busy_timeout(sqlite.BUSY_SECONDS * 1000)
            if (version := connection.pragma("user_version")) > len(migrations):
                return f"it is from a later release (schema {version}): upgrade duduclaw-ingress"
            result = str(connection.execute("PRAGMA quick_check(1)").get)
    except apsw.Error as error:
        return str(error)
    return None if result == "ok" else result.rpartition("\n")[2]


def refuse_orphaned_wals(home: Home) -> None:
    """Opening such a database would discard its WAL, and leaving it out would hide the loss."""
    for path in of(home):
        if cause := sqlite.orphaned_wal(path):
            raise Refused(f"{path.name}: {cause}", "database_damaged")


def check(home: Home, area: WorkArea) -> None:
    area.progress("check", 0, None)
    refuse_orphaned_wals(home)
    for path, migrations in of(home).items():
        if path.exists() and (found := fault(path, migrations)):
            raise Refused(f"{path.name}: {found}", "database_damaged")


def lock_exclusively(home: Home, stack: ExitStack) -> Path | None:
    """Keep every other process from the databases, or return one that is open somewhere.

    A WAL connection holds a POSIX lock for as long as it is open. This process must have none.
    """
    for path in filter(Path.is_file, of(home)):
        descriptor = os.open(path, os.O_RDWR)
        stack.callback(os.close, descriptor)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return path
    return None
