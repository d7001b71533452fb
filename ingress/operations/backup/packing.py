"""Writing an archive: a gzipped tar of the home, which plain `tar` can unpack too."""

import copy
import grp
import gzip
import io
import os
import pwd
import stat
import tarfile
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import apsw

from ingress.operations.backup import contents, databases, marker, unpacking
from ingress.operations.backup.work_area import CHUNK, WorkArea
from ingress.platform import clock
from ingress.platform.errors import Refused
from ingress.platform.home import Home


class Packed(NamedTuple):
    bytes: int
    files: int
    # Files in employees' folders that could not be read.
    skipped: int


def pack(area: WorkArea, out: BinaryIO, final_marker: bytes | None = None) -> Packed:
    """Write it, flush it to the disk, and read it back."""
    home, copies = area.home, Home(area.scratch)
    if not home.config.exists():
        raise Refused(f"{home.root} has no config.toml: run `duduclaw init`, or set DUDUCLAW_HOME")
    databases.refuse_orphaned_wals(home)
    pairs = [pair for pair in zip(databases.of(home), databases.of(copies), strict=True) if pair[0].exists()]
    for live, twin in pairs:
        try:
            databases.copy(live, twin, area)
        except apsw.Error as error:
            raise Refused(f"{live.name} cannot be copied: {error}", "database_damaged") from None
    databases.check(copies, area)

    total = sum(twin.stat().st_size for _, twin in pairs)
    total += sum(
        one.stat.st_size for one in contents.walk(home) if one.stat and stat.S_ISREG(one.stat.st_mode)
    )
    skipped = 0
    # The fastest level gives most of the compression, and leaves the processor free for webhooks.
    with gzip.GzipFile("", "wb", 1, out) as stream, tarfile.TarFile(fileobj=stream, mode="w") as tar:
        packer = _Packer(area, tar, out, total)
        # The marker comes first, so that events are parked even if only part of the archive is unpacked by
        # hand.
        packer.add_text(home.restore_marker.name, final_marker or marker.TEXT)
        for _, twin in pairs:
            with twin.open("rb") as file:
                packer.add(twin.name, os.fstat(file.fileno()), file.fileno())
            # Unpacked by hand over an old home, it replaces a WAL that would corrupt the database.
            packer.add_text(f"{twin.name}-wal", b"")
        for entry in contents.walk(home):
            if entry.stat is None:
                skipped += 1
            elif not os.path.samestat(entry.stat, os.fstat(out.fileno())):
                packer.add(str(entry.name), entry.stat, entry.descriptor, entry.target)
    out.flush()
    os.fsync(out.fileno())
    size = out.tell()
    # So that it is read back from the disk, and not from memory.
    os.posix_fadvise(out.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    out.seek(0)
    unpacking.verify(area, out)
    return Packed(size, packer.files, skipped)


class _Packer:
    def __init__(self, area: WorkArea, tar: tarfile.TarFile, out: BinaryIO, total: int) -> None:
        self.files = 0
        self._area, self._tar, self._out, self._total, self._done = area, tar, out, total, 0
        tar.copybufsize = CHUNK  # type: ignore[attr-defined]
        # Unpacked by root, the files go to the user of that name.
        owner, self._template = area.home.root.stat(), tarfile.TarInfo()
        self._template.uid, self._template.gid = owner.st_uid, owner.st_gid
        with suppress(KeyError):
            self._template.uname = pwd.getpwuid(owner.st_uid).pw_name
            self._template.gname = grp.getgrgid(owner.st_gid).gr_name

    def add_text(self, name: str, text: bytes) -> None:
        member = self._member(name, 0o600, clock.now())
        member.size = len(text)
        self._tar.addfile(member, io.BytesIO(text))

    def add(self, name: str, found: os.stat_result, descriptor: int, target: str = "") -> None:
        member = self._member(name, found.st_mode & 0o100 | 0o600, found.st_mtime)
        if stat.S_ISREG(found.st_mode):
            member.size = found.st_size
            self.files += 1
            self._tar.addfile(member, _Reader(descriptor, self._advance))
        else:
            member.type, member.linkname = tarfile.SYMTYPE if target else tarfile.DIRTYPE, target
            self._tar.addfile(member)
        # tarfile would keep a record of every file.
        self._tar.members.clear()  # type: ignore[attr-defined]

    def _member(self, name: str, mode: int, modified_at: float) -> tarfile.TarInfo:
        member = copy.copy(self._template)
        member.name, member.mode, member.mtime = name, mode, int(modified_at)
        return member

    def _advance(self, size: int) -> None:
        self._done += size
        self._area.wrote(self._out.fileno(), size)
        self._area.progress("pack", self._done, self._total)


class _Reader(NamedTuple):
    descriptor: int
    advance: Callable[[int], None]

    def read(self, size: int = CHUNK, /) -> bytes:
        self.advance(size)
        # Its size is in the header already, so a file that shrinks meanwhile is padded, as tar does.
        return os.read(self.descriptor, size).ljust(size, b"\0")
