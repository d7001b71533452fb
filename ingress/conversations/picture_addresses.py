"""Which addresses a picture may come from.

LINE fetches a picture as soon as the chat is opened. An address of a model's own making could therefore carry
the conversation to a stranger, or show a stranger's picture in the owner's name.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from ingress.line.rich_messages import is_picture_address

# The address in SOUL.md goes on after this point. A full stop or a comma alone only ends the sentence.
_GOES_ON = r"[.,;:!?*_]*[A-Za-z0-9/%#=&~+@-]"
# A query or a fragment, or what some servers read as a step out of the folder.
_UNSAFE = re.compile(r"[?#\\;%\x00-\x1f]|(?:^|/)\.\.")


def is_allowed(address: str, prefixes: Iterable[str], persona: str) -> bool:
    """Whether the owner wrote this very address, or a folder that holds it."""
    return is_picture_address(address) and (
        any(_is_under(address, prefix) for prefix in prefixes)
        or (address in persona and bool(re.search(f"{re.escape(address)}(?!{_GOES_ON})", persona)))
    )


def _is_under(address: str, prefix: str) -> bool:
    folder = prefix.rstrip("/") + "/"
    return address == prefix or (
        address.startswith(folder) and not _UNSAFE.search(unquote(address.removeprefix(folder)))
    )
