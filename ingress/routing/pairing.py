"""Pairing: an operator's short-lived code lets one LINE user in."""

import hmac
import secrets
import unicodedata

from ingress.inbox import marks
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import mask

CODE_SECONDS = 300
TRIES = 5


def issue(inbox: Inbox) -> str:
    code = f"{secrets.randbelow(10**6):06}"
    marks.put(inbox, "pairing_code", code, TRIES, until=inbox.now + CODE_SECONDS)
    return code


def redeem(inbox: Inbox, sender: str, typed: str) -> bool:
    """A wrong guess uses up a try of every open code, whoever made it."""
    if not sender:
        return False
    # Full-width digits are what a Chinese keyboard may give.
    guess, codes = unicodedata.normalize("NFKC", typed).encode(), marks.named(inbox, "pairing_code")
    for code in codes:
        if hmac.compare_digest(code.encode(), guess):
            marks.drop(inbox, "pairing_code", code)
            marks.put(inbox, "paired", mask(sender), inbox.now)
            return True
    for code, tries in codes.items():
        if tries > 1:
            marks.change(inbox, "pairing_code", code, tries - 1)
        else:
            marks.drop(inbox, "pairing_code", code)
    return False


def is_paired(inbox: Inbox, sender: str) -> bool:
    return bool(sender) and marks.get(inbox, "paired", mask(sender)) is not None


def paired(inbox: Inbox) -> dict[str, float]:
    """Each paired user's # digest, and since when."""
    return marks.named(inbox, "paired")


def revoke(inbox: Inbox, digest: str) -> None:
    marks.drop(inbox, "paired", digest)
