"""Removing what a killed backup or restore left behind. It holds messages and credentials."""

import glob
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ingress.platform import log
from ingress.platform.home import Home, lock_folder

# The folders in restore/ that only a running backup or restore has a use for.
SCRATCH, DISCARDED = "scratch", "discarded"


def remove(home: Home) -> None:
    """A backup or restore that is still running keeps its files."""
    try:
        for folder in (home.root, home.backups):
            remove_partial_archives(folder)
        folders = [path for name in (SCRATCH, DISCARDED) if (path := home.restore / name).exists()]
        if folders and (lock := lock_folder(home.restore)) is not None:
            try:
                for folder in filter(Path.exists, folders):
                    shutil.rmtree(folder)
            finally:
                os.close(lock)
    except OSError as error:
        log.failure("leftovers_not_removed", error)


def partial_archive(path: Path) -> Path:
    """Where this process writes the archive until it is whole."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def remove_partial_archives(folder: Path, name: str | None = None) -> None:
    """Remove the partial archives of processes that have ended: those of one name, or else all."""
    for partial in folder.glob(f".{glob.escape(name) if name else '*'}.*.partial"):
        pid = partial.stem.rpartition(".")[2]
        if pid.isdecimal() and not Path("/proc", pid).exists():
            # In a shared folder it may be another user's.
            with suppress(FileNotFoundError, PermissionError):
                partial.unlink()
