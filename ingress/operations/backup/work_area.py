"""What a backup or a restore works with: the lock, a scratch folder, and a check of free space."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

from ingress.operations.backup import leftovers
from ingress.platform import disk
from ingress.platform.errors import Refused
from ingress.platform.home import Home, lock_folder
from ingress.platform.translations import Language, OperatorText

Stage = Literal["copy", "check", "pack", "verify", "unpack"]
# The stage, the bytes done, and the bytes in all if that is known.
Progress = Callable[[Stage, int, int | None], object]

CHUNK = 1 << 20
# A webhook's fsync also waits for other unflushed data, so a backup flushes often.
_FLUSH_BYTES = 4 << 20

_BUSY = OperatorText("another backup or restore is under way")
_NO_ROOM = OperatorText(
    "the disk of {home} has too little room: this needs {needed} MB, and {reserve} MB stay for the inbox"
)


class WorkArea:
    def __init__(self, home: Home, language: Language, progress: Progress) -> None:
        self.home, self.language, self.progress = home, language, progress
        # Beside the staged restore, so that one rename takes it there.
        self.scratch = home.restore / leftovers.SCRATCH
        self._unflushed = 0

    def need(self, size: int) -> None:
        """Raise Refused unless this many bytes can be written. On a full disk, webhooks would be refused."""
        if shutil.disk_usage(self.home.root).free - size < disk.RESERVE_BYTES:
            said = _NO_ROOM(
                self.language, home=self.home.root, needed=(size >> 20) + 1, reserve=disk.RESERVE_BYTES >> 20
            )
            raise Refused(said, "disk_full")

    def wrote(self, descriptor: int, size: int) -> None:
        self._unflushed += size
        if self._unflushed >= _FLUSH_BYTES:
            self._unflushed = 0
            os.fdatasync(descriptor)
            self.need(0)


@contextmanager
def work_area(home: Home, language: Language, progress: Progress | None) -> Iterator[WorkArea]:
    area = WorkArea(home, language, progress or (lambda *_: None))
    home.restore.mkdir(mode=0o700, exist_ok=True)
    if (lock := lock_folder(home.restore)) is None:
        raise Refused(_BUSY(language), "busy")
    with ExitStack() as stack:
        stack.callback(os.close, lock)
        # Remove what a killed backup or restore left behind.
        shutil.rmtree(area.scratch, ignore_errors=True)
        stack.callback(shutil.rmtree, area.scratch, ignore_errors=True)
        area.scratch.mkdir(mode=0o700)
        yield area
