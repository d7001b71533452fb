"""Reading an archive, which may be damaged or may not be ours."""

import gzip
import os
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.operations.backup import contents, databases
from ingress.operations.backup.work_area import CHUNK, Stage, WorkArea
from ingress.platform.errors import Refused
from ingress.platform.home import Home, sync_folder
from ingress.platform.translations import OperatorText

_DAMAGED = OperatorText("the archive is damaged, or is no archive: {cause}")
_UNSAFE = OperatorText("the archive has an unsafe entry, which could write outside the home: {name}")
_FOREIGN = OperatorText("this archive was not made by duduclaw: it has no {name}")
_SETTINGS = OperatorText("the service could not start on the archive's settings: {cause}")


def verify(area: WorkArea, file: BinaryIO) -> None:
    with _opened(area, file, "verify") as tar:
        for _ in _members(area, tar):
            pass


def unpack(area: WorkArea, file: BinaryIO) -> None:
    """Into the scratch folder, durably. Raises Refused unless the service could start on the result."""
    incoming = Home(area.scratch)
    links: list[tuple[PurePosixPath, str]] = []
    with _opened(area, file, "unpack") as tar:
        for name, member in _members(area, tar):
            if member.issym():
                links.append((name, member.linkname))
                continue
            with _placing(area, name) as path:
                if member.isdir():
                    path.mkdir(mode=0o700, exist_ok=True)
                else:
                    _write(area, tar, member, path)
    # Links are made last, so that no file is written through one.
    for name, target in links:
        with _placing(area, name) as path:
            path.symlink_to(target)

    for needed in (incoming.restore_marker, incoming.config):
        if not needed.is_file():
            raise Refused(_FOREIGN(area.language, name=needed.name), "archive_refused")
    try:
        Settings(incoming).latest().config  # noqa: B018
    except Unreadable as error:
        raise Refused(_SETTINGS(area.language, cause=error), "archive_refused") from None
    databases.check(incoming, area)
    for folder, _, _ in os.walk(incoming.root):
        sync_folder(Path(folder))


class _Stream(gzip.GzipFile):
    report: Callable[[], object]

    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads an extended header whole, whatever size it claims.
        if size is None or not 0 <= size <= CHUNK:
            raise tarfile.ReadError("a header is too large")
        self.report()
        return super().read(size)


@contextmanager
def _opened(area: WorkArea, file: BinaryIO, stage: Stage) -> Iterator[tarfile.TarFile]:
    total = os.fstat(file.fileno()).st_size
    try:
        with _Stream(fileobj=file, mode="rb") as stream:
            stream.report = lambda: area.progress(stage, file.tell(), total)
            with tarfile.TarFile(fileobj=stream) as tar:
                yield tar
            # gzip's checksum covers every byte, and is compared only at the very end.
            while stream.read(CHUNK):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError) as error:
        raise Refused(_DAMAGED(area.language, cause=error), "archive_refused") from None


def _members(area: WorkArea, tar: tarfile.TarFile) -> Iterator[tuple[PurePosixPath, tarfile.TarInfo]]:
    while member := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]
        name = PurePosixPath(member.name)
        if not name.parts and member.isdir():
            continue
        inside = name.parts and not name.is_absolute() and ".." not in name.parts
        if not inside or contents.is_host_only(area.home, name.parts[0]):
            raise _unsafe(area, name)
        linked = member.issym() and contents.is_employees_own(area.home, name)
        if not (member.isreg() or member.isdir() or linked):
            raise _unsafe(area, name)
        yield name, member


@contextmanager
def _placing(area: WorkArea, name: PurePosixPath) -> Iterator[Path]:
    folder = root = area.scratch
    try:
        for part in name.parts[:-1]:
            if (folder := folder / part).is_symlink():
                raise _unsafe(area, name)
            folder.mkdir(mode=0o700, exist_ok=True)
        yield root / name
    except FileExistsError:
        # Two entries have the same path, such as a link and a folder whose files would go through that link.
        raise _unsafe(area, name) from None


def _write(area: WorkArea, tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    area.need(member.size)
    source = tar.extractfile(member)
    assert source
    with path.open("xb") as file:
        os.fchmod(file.fileno(), member.mode & 0o100 | 0o600)
        while chunk := source.read(CHUNK):
            file.write(chunk)
            area.wrote(file.fileno(), len(chunk))
        file.flush()
        # Attachments expire by this time.
        os.utime(file.fileno(), (member.mtime, member.mtime))
        os.fsync(file.fileno())


def _unsafe(area: WorkArea, name: PurePosixPath) -> Refused:
    return Refused(_UNSAFE(area.language, name=repr(str(name)[:200])), "archive_refused")
