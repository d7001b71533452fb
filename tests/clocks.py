"""The two clocks of a service under test. They are in a file that the test and every process map."""

import mmap
import time

_CELLS = 5
_HANGS_IGNORED = 4


class Clock:
    """Follows a real clock, some seconds ahead of it, unless it is stopped."""

    def __init__(self, real, cells):
        self._real, self._cells = real, cells

    def __call__(self):
        return (self._cells[1] or self._real()) + self._cells[0]

    def step(self, seconds):
        self._cells[0] += seconds

    def stop(self):
        """From now on only `step` moves it, so a slow machine cannot use up a short period."""
        self._cells[1] = self._cells[1] or self._real()

    def resume(self):
        """It makes up for the time that it stood still."""
        self._cells[1] = 0


class Clocks:
    def __init__(self, path):
        with path.open("r+b") as file:
            self._cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self.wall = Clock(time.time, self._cells[0:2])
        self.steady = Clock(time.monotonic, self._cells[2:4])

    @classmethod
    def create(cls, path):
        path.write_bytes(bytes(8 * _CELLS))
        return cls(path)

    @property
    def hangs_ignored(self):
        return bool(self._cells[_HANGS_IGNORED])

    def ignore_hangs(self):
        """When the steady clock runs fast, a process that is only slow would otherwise be killed as hung."""
        self._cells[_HANGS_IGNORED] = 1
