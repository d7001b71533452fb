"""A settings file that is parsed again whenever it changes. `settled` never returns a half-written one."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ingress.config.schema import Unreadable
from ingress.platform import clock

T = TypeVar("T")

SETTLE_SECONDS = 1
MAX_FILE_BYTES = 32 << 20
# Coarser than any file system's timestamps. Within it, an edit may leave the file's stat unchanged.
TICK_SECONDS = 2.5


class Unsettled(Unreadable):
    """A file changed within the last second, and may be only partly written."""


class _Reading(NamedTuple, Generic[T]):
    stamp: object
    data: bytes | None
    parsed: T | Unreadable
    settles_at: float
    trust_stamp: bool
    # The last earlier content that had settled.
    replaced: T | None


class Watched(Generic[T]):
    """`parse` gets None for a file that does not exist."""

    def __init__(self, path: Path, name: str, parse: Callable[[bytes | None], T]) -> None:
        self.path = path
        self._location = str(path)
        self._name = name
        self._parse = parse
        self._last: _Reading[T] | None = None

    def latest(self) -> T:
        """For switches, which act at once."""
        return _value(self._read())

    def settled(self) -> T:
        # The time is taken first: a process that is held up after reading has not seen the file stand still.
        asked_at = clock.steady()
        reading = self._read()
        if asked_at < reading.settles_at:
            raise Unsettled(f"{self._name} has just changed")
        return _value(reading)

    def being_replaced(self) -> T | None:
        """The file's earlier content, while the latest reading may be of a half-written file."""
        last = self._last
        return last.replaced if last and clock.steady() < last.settles_at else None

    def _read(self) -> _Reading[T]:
        stat: os.stat_result | None
        try:
            try:
                stat = os.stat(self._location)  # noqa: PTH116 (once or more for every event)
                stamp: object = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            except (FileNotFoundError, NotADirectoryError):
                stat = stamp = None
            last = self._last
            if last is None or last.stamp != stamp or not last.trust_stamp:
                last = self._last = self._load(stat, stamp, last)
            return last
        except OSError as error:
            raise Unreadable(f"{self._name}: {error.strerror}") from None

    def _load(self, stat: os.stat_result | None, stamp: object, last: _Reading[T] | None) -> _Reading[T]:
        # The file system's clock, not the service's.
        now, data = time.time(), None
        if stat:
            if stat.st_size > MAX_FILE_BYTES:
                raise Unreadable(f"{self._name}: larger than {MAX_FILE_BYTES >> 20} MiB")
            # From here on, the times are those of after the reading: the content may be from a later edit.
            data, stat = _content(self.path)
        trust_stamp = stat is None or abs(now - stat.st_ctime) > TICK_SECONDS
        # The same content under a new stamp may be the same half of a later edit, unless it stood before.
        if last and last.data == data and (last.stamp == stamp or last.trust_stamp):
            return last._replace(stamp=stamp, trust_stamp=trust_stamp)
        # For a removed file, the folder's time is used.
        changed_at = (stat or next(path for path in self.path.parents if path.exists()).stat()).st_mtime
        try:
            parsed: T | Unreadable = self._parse(data)
        except Unreadable as error:
            parsed = error
        wait = min(SETTLE_SECONDS, changed_at + SETTLE_SECONDS - now)
        if data == b"" and last and last.data:
            # A file that is being truncated is empty before its time changes.
            wait = SETTLE_SECONDS
        settles_at = clock.steady() + wait if wait > 0 else -math.inf
        return _Reading(stamp, data, parsed, settles_at, trust_stamp, self._believed())

    def _believed(self) -> T | None:
        if not (last := self._last):
            return None
        if isinstance(last.parsed, Unreadable):
            return last.replaced
        return self.being_replaced() or last.parsed


def _content(path: Path) -> tuple[bytes, os.stat_result]:
    with path.open("rb") as file:
        if not (data := file.read()):
            # On ext4, stat and read show a truncation before it has changed the file's time. This seek waits
            # until it has, which protects a process that has no earlier reading to compare with.
            with suppress(OSError):
                os.lseek(file.fileno(), 0, os.SEEK_DATA)
        return data, os.fstat(file.fileno())


def _value(reading: _Reading[T]) -> T:
    if isinstance(reading.parsed, Unreadable):
        raise Unreadable(str(reading.parsed))
    return reading.parsed
