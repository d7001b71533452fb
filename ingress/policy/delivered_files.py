"""📎DELIVER: which files an employee may hand over."""

import os
import re
import stat
from pathlib import Path
from typing import BinaryIO

from ingress.phrase import Language, Phrase

MARK = "📎DELIVER:"
_MAX_FILES = 20
_LINE = re.compile(rf"^[ \t]*{MARK}(.*)(?:\n|$)", re.MULTILINE)

_READY = Phrase(
    "檔案已備妥，請到 Dashboard 下載：{name}", "A file is ready; download it from the Dashboard: {name}"
)
_REFUSED = Phrase("有檔案無法提供。", "A file could not be provided.")


def extract(answer: str, folder: Path, language: Language) -> tuple[str, dict[str, int]]:
    """The answer with notices at its end in place of those lines, and each file's path and size."""
    found, refused = {}, False
    for named in _LINE.findall(answer)[:_MAX_FILES]:
        if opened := open_inside(folder, named.strip()):
            path, file = opened
            with file:
                found[path] = os.fstat(file.fileno()).st_size
        else:
            refused = True
    notices = [_READY(language, name=Path(path).name) for path in found] + [_REFUSED(language)] * refused
    return "\n\n".join(filter(None, [_LINE.sub("", answer).rstrip(), "\n".join(notices)])), found


def open_inside(folder: Path, named: str) -> tuple[str, BinaryIO] | None:
    """A regular file inside the folder, with its path from there. The employee's settings may hold a key."""
    try:
        # O_PATH opens nothing yet: not a device, not a pipe, and not a live database, whose locks would drop.
        handle = os.open(folder / named, os.O_PATH)
    except (OSError, ValueError):
        return None
    try:
        # Asked of what was found, so that no link can be swapped in after the check.
        link, facts = Path(f"/proc/self/fd/{handle}"), os.fstat(handle)
        path = str(link.readlink().relative_to(folder.resolve()))
        if (
            stat.S_ISREG(facts.st_mode)
            and facts.st_nlink == 1
            and path != "agent.toml"
            and path.isprintable()
        ):
            return path, link.open("rb")
    except (OSError, ValueError):
        pass
    finally:
        os.close(handle)
    return None
