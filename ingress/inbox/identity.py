"""Checks that the inbox's paths still lead to the files that were opened.

A file that is deleted, renamed or replaced stays writable through its open descriptors, and SQLite goes on
committing to it. The next start would never see those commits.
"""

import fcntl
import os
import struct
from pathlib import Path

from ingress.platform import sqlite
from ingress.platform.home import Home

# A struct flock for a read lock on the bytes that SQLite locks for SHARED: https://sqlite.org/fileformat.html
_SHARED_LOCK = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, 0x40000002, 510, 0)


class Identity:
    """The home's folder and the inbox's three files, as they are while a connection has them open."""

    def __init__(self, home: Home) -> None:
        # This is the path as the operator gave it. It may be a link that is later pointed elsewhere.
        self._folder = f"{home.given_path}/"
        self._database, self._wal, shm = map(str, sqlite.files(home.inbox))
        self._expected = {path: _identify(path) for path in (self._folder, self._database, self._wal, shm)}

    def moved(self) -> bool:
        return any(_identify(path, path == self._database) != was for path, was in self._expected.items())

    def home_moved(self) -> bool:
        return _identify(self._folder) != self._expected[self._folder]

    def may_checkpoint(self) -> bool:
        """Whether the next start will open our database, with no other WAL to replay over it."""
        if self.home_moved() or _identify(self._database, True) != self._expected[self._database]:
            return False
        return _identify(self._wal, True) in (None, self._expected[self._wal])


def _identify(path: str, empty_is_gone: bool = False) -> tuple[int, int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    if empty_is_gone and not found.st_size:
        return None
    return found.st_dev, found.st_ino


# By the inbox's path: its identity, and the descriptor that holds the lock. Forked children inherit both.
_pins: dict[Path, tuple[Identity, int]] = {}


def pin(home: Home) -> None:
    """Bind this process and its future children to the files that it has open now.

    SQLite deletes the WAL when the last connection closes. The supervisor may keep no connection across a
    fork, so it holds the lock of one instead. After that, a new WAL always means outside interference.
    """
    if home.inbox not in _pins:
        descriptor = os.open(home.inbox, os.O_RDONLY | os.O_NOFOLLOW)
        # Unlike a POSIX lock, this kind survives the closing of the process's own connection.
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _SHARED_LOCK)
        _pins[home.inbox] = Identity(home), descriptor


def unpin(home: Home) -> None:
    """Call it with no connection open: closing the descriptor drops this process's POSIX locks."""
    if found := _pins.pop(home.inbox, None):
        os.close(found[1])


def pinned(home: Home) -> Identity | None:
    """None outside the service."""
    return found[0] if (found := _pins.get(home.inbox)) else None


def moved(home: Home) -> bool:
    """Whether the running service has lost the inbox that it started with."""
    return (identity := pinned(home)) is not None and identity.moved()
