"""Which of a home's files go into an archive, and reading them while they may change."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import NamedTuple

from ingress.operations.backup import databases
from ingress.platform.errors import Refused
from ingress.platform.home import Home

_MAX_DEPTH = 100


class Entry(NamedTuple):
    name: PurePosixPath
    # None for what could not be read.
    stat: os.stat_result | None
    # Of a file, and open only until the next entry is asked for.
    descriptor: int = -1
    target: str = ""


def is_host_only(home: Home, name: str) -> bool:
    """What belongs to this host: no archive holds it, and no restore replaces it."""
    return name in (home.run.name, home.backups.name, home.restore.name, "lost+found")


def is_employees_own(home: Home, name: PurePosixPath) -> bool:
    """Whether an employee may have made this path.

    A link there is stored as a link; other links are followed.
    """
    return name.parts[0] == home.agents.name and len(name.parts) > 2


def walk(home: Home) -> Iterator[Entry]:
    """All but the databases, which must never be opened as files, and the markers."""
    names = "|".join(re.escape(path.name) for path in databases.of(home))
    markers = "|".join(re.escape(path.name) for path in (home.restore_marker, home.retired_marker))
    apart = re.compile(rf"({names})([-.].*)?|{markers}|\..*\.partial")
    root = os.open(home.root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for path in sorted(home.root.iterdir()):
            if not (is_host_only(home, path.name) or apart.fullmatch(path.name)):
                yield from _visit(home, root, PurePosixPath(path.name))
    finally:
        os.close(root)


def _visit(home: Home, parent: int, name: PurePosixPath) -> Iterator[Entry]:
    # Paths are opened by descriptor, because a running employee could replace a folder with a link after the
    # check.
    own = is_employees_own(home, name)
    with ExitStack() as stack:
        try:
            found = os.stat(name.name, dir_fd=parent, follow_symlinks=not own)
            if stat.S_ISLNK(found.st_mode):
                yield Entry(name, found, target=os.readlink(name.name, dir_fd=parent))
            if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
                return
            if len(name.parts) > _MAX_DEPTH:
                raise OSError(0, "folders are nested too deeply")
            flags = os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if own else 0)
            stack.callback(os.close, descriptor := os.open(name.name, flags, dir_fd=parent))
            found = os.fstat(descriptor)
            inside = sorted(one.name for one in os.scandir(descriptor)) if stat.S_ISDIR(found.st_mode) else []
        except FileNotFoundError:
            return
        except OSError as error:
            # An employee must not be able to stop every backup.
            if not own or name.parts[2:] == ("agent.toml",):
                raise Refused(f"{name}: {error.strerror}", "unreadable_file") from None
            yield Entry(name, None)
            return
        yield Entry(name, found, descriptor)
        for child in inside:
            yield from _visit(home, descriptor, name / child)
