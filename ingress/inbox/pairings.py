"""Pairing: a short-lived code from the operator lets one LINE user in."""

import hmac
import secrets
import unicodedata

from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import mask

CODE_SECONDS = 300
TRIES = 5
_OPEN = "tries_left > 0 AND expires_at > ?"


def issue(inbox: Inbox) -> str:
    code = f"{secrets.randbelow(10**6):06}"
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_pairing_codes VALUES (?, ?, ?)",
        (code, TRIES, inbox.now + CODE_SECONDS),
    )
    return code


def redeem(inbox: Inbox, sender: str, typed: str) -> bool:
    """A wrong guess uses up one try of every open code, whoever made the guess."""
    if not sender:
        return False
    # A Chinese keyboard may type full-width digits.
    guess = unicodedata.normalize("NFKC", typed).encode()
    for code in inbox.column(f"SELECT code FROM ingress_pairing_codes WHERE {_OPEN}", inbox.now):
        if hmac.compare_digest(code.encode(), guess):
            inbox.db.execute("DELETE FROM ingress_pairing_codes WHERE code = ?", (code,))
            inbox.db.execute(
                "INSERT OR REPLACE INTO ingress_pairings VALUES (?, ?)", (mask(sender), inbox.now)
            )
            return True
    inbox.db.execute(
        f"UPDATE ingress_pairing_codes SET tries_left = tries_left - 1 WHERE {_OPEN}", (inbox.now,)
    )
    return False


def is_paired(inbox: Inbox, sender: str) -> bool:
    query = "SELECT 1 FROM ingress_pairings WHERE user = ?"
    return bool(sender) and inbox.has_row(query, mask(sender))


def paired(inbox: Inbox) -> dict[str, float]:
    """Each paired user's # digest, and the time of the pairing."""
    return dict(iter(inbox.db.execute("SELECT user, paired_at FROM ingress_pairings")))


def revoke(inbox: Inbox, digest: str) -> None:
    inbox.db.execute("DELETE FROM ingress_pairings WHERE user = ?", (digest,))
