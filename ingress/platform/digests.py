"""The hashes that name things without revealing them."""

import hashlib
import re

# A lower-case c is also a hex digit, so it starts an id only if it is not in the middle of a digest.
_LINE_ID = re.compile(r"[UCRur][0-9a-fA-F]{32}|(?<![0-9a-f])c[0-9a-f]{32}(?![0-9a-f])")


def digest(*parts: str) -> str:
    """SHA-256 of the parts.

    Each is prefixed with its length, so different lists never give the same input.
    """
    framed = b""
    for part in map(str.encode, parts):
        framed += len(part).to_bytes(8) + part
    return hashlib.sha256(framed).hexdigest()


def event_id(account: str, webhook_event_id: str) -> str:
    """The ingress_id: the key by which an event that arrives twice is known."""
    return digest("line", account, webhook_event_id)


def mask(line_id: str) -> str:
    """What operators see in place of a LINE id."""
    return "#" + hashlib.sha256(line_id.encode()).hexdigest()[:12]


def mask_ids(text: str) -> str:
    """The text with everything shaped like a LINE id masked."""
    return _LINE_ID.sub(lambda found: mask(found[0].capitalize()), text)


def short(ingress_id: str) -> str:
    """The part of an id that logs and alerts print."""
    return ingress_id[:12]


def chat_id(account: str, conversation: str) -> str:
    """The id of a chat: one conversation of one account. It is safe in paths and environment variables."""
    return digest(account, conversation)[:32]
