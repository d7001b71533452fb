"""The files that say what an employee may do. The employee must not change them."""

import fnmatch
import os
import re
from pathlib import Path

from ingress.platform.home import Home

_NAMES = ("agent.toml", "soul.md", "preset.toml", "access.toml", ".mcp.json")
_FOLDERS = {".claude", "agent_resolved"}
_MENTION = re.compile("|".join(map(re.escape, (*_NAMES, *_FOLDERS))), re.IGNORECASE)
_PATH_MAX = 4096


def located(word: str, cwd: Path) -> Path:
    """The path that a word names. One that cannot name a file gives `cwd`."""
    path = cwd / os.path.expanduser(os.path.expandvars(word.replace("\0", "")))  # noqa: PTH111
    return path if len(str(path)) < _PATH_MAX else cwd


def is_protected(word: str, cwd: Path) -> bool:
    """Checks both the path as it is written and the path that its symbolic links lead to."""
    written = located(word, cwd)
    return any(map(_protected, {Path(os.path.normpath(written)), Path(os.path.realpath(written))}))


def is_mentioned(source: str) -> bool:
    """Whether the source of a program in another language, which we cannot parse, names a protected file."""
    return bool(_MENTION.search(source))


def _protected(path: Path) -> bool:
    name, home = path.name.lower(), Home.find()
    if name in _NAMES or _FOLDERS.intersection(path.parts[-2:]):
        return True
    if path.is_relative_to(home.agents) and path != home.agents:
        employee, *inside = path.relative_to(home.agents).parts
        if employee != os.environ.get("DUDUCLAW_AGENT_ID", employee):
            return True
        # A pattern such as *.toml.
        return len(inside) == 1 and any(fnmatch.fnmatchcase(own, name) for own in _NAMES[:2])
    service = (
        home.config,
        home.presets,
        home.inbox,
        home.users,
        home.sessions,
        home.audit,
        home.restore_marker,
        home.last_known,
    )
    # Matching by prefix also covers a database's -wal file and the contents of a folder.
    return str(path).startswith(tuple(map(str, service)))
