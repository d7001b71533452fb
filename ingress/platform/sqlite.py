"""How every database of the service is opened: private, durable, and at this release's schema."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from ingress.platform.errors import Refused

BUSY_SECONDS = 5
# The most that apsw allows. It drops a statement once this many others have run, repeats included, so with a
# small cache each batch of events would compile its statements and their triggers again.
_CACHED_STATEMENTS = 512
# These errors mean that the disk or the file is at fault, and not our SQL.
STORAGE_ERRORS = (
    *(apsw.CantOpenError, apsw.CorruptError, apsw.FullError, apsw.IOError, apsw.NoMemError),
    *(apsw.NotADBError, apsw.PermissionsError, apsw.ProtocolError, apsw.ReadOnlyError),
)


def connect(path: Path, migrations: Sequence[str], *, read_only: bool = False) -> apsw.Connection:
    """Open `path`, creating or upgrading it unless `read_only`. Migration n makes schema n + 1."""
    try:
        if orphaned := orphaned_wal(path):
            raise Refused(f"{path.name} cannot be opened: {orphaned}", "storage_unavailable")
        if read_only and not os.path.lexists(path):
            # A database that was never made reads as an empty one.
            return empty(migrations)
        return _open(path, migrations, read_only)
    except (OSError, apsw.BusyError, *STORAGE_ERRORS) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"{path.name} cannot be opened: {cause}", "storage_unavailable") from None


def empty(migrations: Sequence[str]) -> apsw.Connection:
    """A database with no rows, in memory."""
    connection = apsw.Connection(":memory:")
    connection.execute("".join(migrations)).fetchall()
    return connection


def files(path: Path) -> tuple[Path, Path, Path]:
    """The database, its WAL, and the WAL's index."""
    return path, Path(f"{path}-wal"), Path(f"{path}-shm")


def orphaned_wal(path: Path) -> str | None:
    """What to tell the operator if a WAL has lost its database. SQLite would delete it and start afresh."""
    # The WAL first: a process that is creating the database writes its first page before it makes a WAL.
    if not os.path.lexists(wal := files(path)[1]):
        return None
    try:
        if path.lstat().st_size:
            return None
        state = "empty"
    except FileNotFoundError:
        state = "missing"
    return (
        f"it is {state}, but {wal.name} is there, so it once held data. Nothing was touched. Put the "
        f"database back or restore a backup; to start with an empty one, move {path.name}* away"
    )


def refusal(error: Exception) -> Refused | None:
    """What to tell an operator, if a database that did open is damaged, locked or out of room."""
    if not isinstance(error, (apsw.BusyError, *STORAGE_ERRORS)):
        return None
    return Refused(f"a database cannot be used ({error}): run `duduclaw doctor`", "storage_unavailable")


def remove_upgrade_copies(folder: Path, made_before: float) -> list[str]:
    """Remove the old copies that upgrades left in the folder, and return their names."""
    copies = [path for path in folder.glob("*.db.schema-*") if path.name.rpartition("-")[2].isdecimal()]
    old = [copy for copy in copies if copy.lstat().st_mtime < made_before]
    for copy in old:
        # The copy itself goes last, so that the next call finds it if this one is interrupted.
        for file in reversed(files(copy)):
            file.unlink(missing_ok=True)
    return [copy.name for copy in old]


def _open(path: Path, migrations: Sequence[str], read_only: bool) -> apsw.Connection:
    _secure(path, create=not read_only)
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_NOFOLLOW
    connection = apsw.Connection(str(path), flags=flags, statementcachesize=_CACHED_STATEMENTS)
    connection.set_busy_timeout(BUSY_SECONDS * 1000)
    version = connection.pragma("user_version")
    if version > len(migrations):
        # Closing would otherwise fold the later release's WAL into its database.
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.close()
        raise Refused(
            f"{path.name} is from a later release (schema {version}, this release knows "
            f"{len(migrations)}) and was left untouched: upgrade duduclaw-ingress"
        )
    # Otherwise a statement on a partial index, or with a bound LIMIT, is compiled again each time it runs.
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    connection.pragma("synchronous", "FULL")
    connection.pragma("secure_delete", "ON")
    connection.pragma("temp_store", "MEMORY")
    if read_only:
        connection.pragma("query_only", "ON")
    if version < len(migrations):
        if read_only:
            connection.close()
            raise Refused(f"{path.name} needs an upgrade: start the service once")
        _migrate(connection, path, migrations, version)
    return connection


@contextmanager
def immediate(connection: apsw.Connection) -> Iterator[None]:
    """One write transaction."""
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        # SQLite rolls back by itself after some errors, and not after others.
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def _secure(path: Path, *, create: bool) -> None:
    # No open() here: closing any descriptor of a live database drops this process's POSIX locks.
    if create:
        with suppress(FileExistsError):
            os.mknod(path, stat.S_IFREG | 0o600)
    for file in files(path):
        with suppress(FileNotFoundError):
            mode = file.lstat().st_mode
            if not stat.S_ISREG(mode):
                raise Refused(f"{file.name} must be a regular file, not a symbolic link or a folder")
            if mode & 0o077:
                file.chmod(mode & 0o600)


def _migrate(connection: apsw.Connection, path: Path, migrations: Sequence[str], found: int) -> None:
    # When two processes create the file at once, SQLite refuses one's switch to WAL without waiting.
    for _ in range(BUSY_SECONDS * 100):
        with suppress(apsw.BusyError):
            connection.pragma("journal_mode", "WAL")
            break
        time.sleep(0.01)
    else:
        raise Refused(f"{path.name} is locked by another process")
    if found:
        _keep_copy(connection, path.with_name(f"{path.name}.schema-{found}"))
    with immediate(connection):
        # Read again: another process may have migrated while we waited for the lock.
        for script in migrations[connection.pragma("user_version") :]:
            connection.execute(script).fetchall()
        connection.pragma("user_version", len(migrations))


def _keep_copy(connection: apsw.Connection, copy: Path) -> None:
    """Keep a copy of the database, so that the operator can go back to the earlier release."""
    copy.unlink(missing_ok=True)
    _secure(copy, create=True)
    connection.execute("VACUUM INTO ?", (str(copy),))
    # VACUUM INTO leaves WAL mode behind, and only a migration would turn it on again.
    with closing(apsw.Connection(str(copy))) as kept:
        kept.pragma("journal_mode", "WAL")
