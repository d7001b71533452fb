"""A private folder for one run's sockets and scratch files."""

import functools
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
    _sweep(parent)
    folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _sweep(parent: Path) -> None:
    """Once in a worker's life, remove what killed workers left."""
    for folder in parent.iterdir():
        if not Path("/proc", folder.name.partition("-")[0]).exists():
            shutil.rmtree(folder, ignore_errors=True)
