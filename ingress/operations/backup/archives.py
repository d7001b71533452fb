"""Taking a backup: to a file of the operator's choice, or into the home's backups folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal

from ingress.operations import audit
from ingress.operations.backup import leftovers, moving, packing, swapping
from ingress.operations.backup.work_area import Progress, work_area
from ingress.platform import clock, log
from ingress.platform.errors import Refused
from ingress.platform.home import Home, sync_folder
from ingress.platform.translations import Language, OperatorText

Kind = Literal["manual", "scheduled"]

_STAMP = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"(manual|scheduled)-(\d{8}T\d{6}\.\d{6}Z)\.tar\.gz")
_FAILED = OperatorText("the backup cannot be written: {cause}")
_UNKNOWN = OperatorText("there is no such archive in backups/")


def write(
    home: Home,
    language: Language,
    out: BinaryIO,
    actor: str,
    progress: Progress | None,
    final_marker: bytes | None = None,
) -> dict[str, Any]:
    """Write an archive.

    With `final_marker`, the home is retired before the finished archive gets its name.
    """
    with _explained(language), work_area(home, language, progress) as area:
        swapping.refuse_if_pending(home, language)
        packed = packing.pack(area, out, final_marker)
        if final_marker:
            moving.retire(home, final_marker)
    audit.record(home, "backup_created", actor=actor, final=bool(final_marker), **packed._asdict())
    return packed._asdict()


def create(home: Home, language: Language, kind: Kind, actor: str) -> dict[str, Any]:
    path = home.backups / f"{kind}-{datetime.fromtimestamp(clock.now(), UTC):{_STAMP}}.tar.gz"
    with _explained(language):
        home.backups.mkdir(mode=0o700, exist_ok=True)
        leftovers.remove_partial_archives(home.backups)
    with replacing(path, language) as out:
        report = write(home, language, out, actor, None)
    log.info("backup_created", name=path.name, **report)
    return {"name": path.name, "path": str(path), **report}


@contextmanager
def replacing(path: Path, language: Language) -> Iterator[BinaryIO]:
    """A private file that gets this name only once it is whole."""
    partial = leftovers.partial_archive(path)
    with _explained(language):
        leftovers.remove_partial_archives(path.parent, path.name)
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "r+b") as file:
                yield file
            partial.replace(path)
            sync_folder(path.parent)
        finally:
            partial.unlink(missing_ok=True)


def stored_archives(home: Home, kind: Kind | None = None) -> list[tuple[float, Path]]:
    """With when each was taken, oldest first."""
    found = []
    for path in home.backups.glob("*.tar.gz"):
        if (match := _NAME.fullmatch(path.name)) and kind in (None, match[1]):
            with suppress(ValueError):
                found.append((datetime.strptime(match[2], _STAMP).replace(tzinfo=UTC).timestamp(), path))
    return sorted(found)


def find(home: Home, language: Language, name: object) -> Path:
    """By its name, or by the path that `create` gave. Nothing outside backups/ can be named."""
    for path in filter(Path.is_file, home.backups.glob("[!.]*")):
        if name in (path.name, str(path)):
            return path
    raise Refused(_UNKNOWN(language), "not_found")


@contextmanager
def _explained(language: Language) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(_FAILED(language, cause=error.strerror), "backup_failed") from None
