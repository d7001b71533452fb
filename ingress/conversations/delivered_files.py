"""📎DELIVER: which files an employee may hand over."""

import hashlib
import io
import os
import re
import stat
from pathlib import Path
from typing import BinaryIO, cast

from ingress.config import messages
from ingress.platform import log

# Every line that names a file has this in it.
MARK = "📎"
# Models also write the line with a full-width colon, with spaces, as an item of a list, or in bold.
LINE = re.compile(
    rf"^[^\S\n]*(?:[-*+•][ ]+|\d+[.)][ ]+)?[*`]*{MARK}\ufe0f?[^\S\n]*\**DELIVER\**[^\S\n]*[:：](.*)(?:\n|$)",
    re.MULTILINE | re.IGNORECASE,
)
_AROUND_NAME = " *`\"'<>「」『』“”"
# Control characters, line breaks, bytes that are not UTF-8, and marks that reorder the text on display.
_MISLEADING = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_FILES = 20


def extract(answer: str, folder: Path, wording: messages.Wording) -> tuple[str, dict[str, int]]:
    """The answer with notices at its end in place of those lines, and each file's path and size."""
    names = list(dict.fromkeys(named.strip() for named in LINE.findall(answer)))
    found, refused, over_limit = {}, 0, len(names[_MAX_FILES:])
    for named in names[:_MAX_FILES]:
        if opened := open_inside(folder, named) or open_inside(folder, named.strip(_AROUND_NAME)):
            path, file = opened
            with file:
                found[path] = os.fstat(file.fileno()).st_size
        else:
            refused += 1
    notices = [wording.say(messages.FILE_READY, name=Path(path).name) for path in found]
    if refused:
        notices.append(wording.say(messages.FILE_REFUSED))
    if over_limit:
        notices.append(wording.say(messages.TOO_MANY_FILES, limit=_MAX_FILES, count=over_limit))
    if refused or over_limit:
        log.warning("files_not_delivered", agent=folder.name, refused=refused, over_limit=over_limit)
    return "\n\n".join(filter(None, [LINE.sub("", answer).rstrip(), "\n".join(filter(None, notices))])), found


def sha256(file: BinaryIO) -> str:
    """It leaves the file at its start."""
    found = hashlib.file_digest(cast("io.BufferedReader", file), "sha256").hexdigest()
    file.seek(0)
    return found


def sha256_inside(folder: Path, path: str) -> str | None:
    if not (opened := open_inside(folder, path)):
        return None
    with opened[1] as file:
        return sha256(file)


def open_inside(folder: Path, named: str) -> tuple[str, BinaryIO] | None:
    """Open a regular file inside the folder, and give its relative path.

    agent.toml is refused: it may hold a key.
    """
    try:
        # O_PATH opens nothing yet: not a device, not a pipe, and not a live database, whose locks would drop.
        handle = os.open(folder / named, os.O_PATH)
    except (OSError, ValueError):
        return None
    try:
        # The checks use the open descriptor, so the file cannot be replaced by a link after them.
        link, facts = Path(f"/proc/self/fd/{handle}"), os.fstat(handle)
        path = str(link.readlink().relative_to(folder.resolve()))
        if (
            stat.S_ISREG(facts.st_mode)
            and facts.st_nlink == 1
            and path != "agent.toml"
            and not _MISLEADING.search(path)
        ):
            return path, link.open("rb")
    except (OSError, ValueError):
        pass
    finally:
        os.close(handle)
    return None
