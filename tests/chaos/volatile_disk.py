"""An SQLite VFS that knows which writes have been synced, and can fail the Nth."""

from pathlib import Path

import apsw

_SECTOR = 512


class VolatileDisk(apsw.VFS):
    """The default VFS until `unregister`. Writes, truncations and syncs are all counted as operations."""

    def __init__(self):
        super().__init__("volatile", "unix", makedefault=True)
        self.switch_on()

    def switch_on(self, fail_at=None, for_good=False):
        """`for_good` makes that failure a power cut: nothing after it reaches the disk."""
        self.operations, self.dead = 0, False
        # The numbers of the operations that were syncs.
        self.syncs = []
        self._fail_at, self._for_good = fail_at, for_good
        # By path: what is safe on the disk, and the changes since, each an offset with bytes or with None.
        self.synced, self.pending = {}, {}

    def lose_power(self, survives):
        """With every connection closed: leave what was synced, and each other sector that `survives()`."""
        for path, image in self.synced.items():
            for offset, data in self.pending[path]:
                if data is None and survives():
                    _apply(image, offset, None)
                for start in range(0, len(data or b""), _SECTOR):
                    if survives():
                        _apply(image, offset + start, data[start : start + _SECTOR])
            Path(path).write_bytes(image)
            Path(f"{path}-shm").unlink(missing_ok=True)

    def operate(self):
        self.operations += 1
        if self.dead or self.operations == self._fail_at:
            self.dead = self._for_good
            raise apsw.IOError("the test's disk has failed")

    def xOpen(self, name, flags):
        return _File(self, name, flags)

    def xDelete(self, filename, syncdir):
        self.operate()
        self.synced.pop(filename, None)
        super().xDelete(filename, syncdir)

    def excepthook(self, *_):
        """The failures are meant."""


class _File(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        super().__init__("unix", name, flags)
        self._disk, self._path = disk, name.filename() if isinstance(name, apsw.URIFilename) else name
        if self._path not in disk.synced:
            size = self.xFileSize()
            disk.synced[self._path] = bytearray(self.xRead(size, 0) if size else b"")
            disk.pending[self._path] = []

    def xWrite(self, data, offset):
        self._disk.operate()
        self._disk.pending[self._path].append((offset, bytes(data)))
        super().xWrite(data, offset)

    def xTruncate(self, newsize):
        self._disk.operate()
        self._disk.pending[self._path].append((newsize, None))
        super().xTruncate(newsize)

    def xSync(self, flags):
        self._disk.operate()
        self._disk.syncs.append(self._disk.operations)
        for change in self._disk.pending[self._path]:
            _apply(self._disk.synced[self._path], *change)
        self._disk.pending[self._path].clear()

    def excepthook(self, *_):
        """The failures are meant."""


def _apply(image, offset, data):
    image.extend(bytes(max(0, offset - len(image))))
    image[offset : None if data is None else offset + len(data)] = data or b""
