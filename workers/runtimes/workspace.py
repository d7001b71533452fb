"""A private folder for one run's sockets and scratch files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ingress.platform.home import Home


@contextmanager
def workspace(home: Home) -> Iterator[Path]:
    parent = home.run / "turns"
    home.run.mkdir(mode=0o700, exist_ok=True)
    parent.mkdir(mode=0o700, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(home: Home) -> None:
    """Remove the workspaces of killed workers, which may contain a customer's text."""
    for folder in (home.run / "turns").glob("*"):
        if not _is_alive(folder.name.partition("-")[0]):
            shutil.rmtree(folder, ignore_errors=True)


def _is_alive(pid: str) -> bool:
    try:
        # A dead process is listed until it is reaped, but without its command line.
        return bool(Path("/proc", pid, "cmdline").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False
