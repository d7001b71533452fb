"""Signing in to the dashboard: throttled attempts, and tokens that expire and are stored only as digests."""

import math
import secrets

from ingress.operations import audit, passwords
from ingress.operations.users import User, Users, address
from ingress.platform import clock, sqlite
from ingress.platform.backoff import doubling
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

TOKEN_SECONDS = 12 * 3600
FREE_ATTEMPTS = 5
_FIRST_WAIT = 30
_LONGEST_WAIT = 900
_REMEMBER_SECONDS = 3600

_WRONG = OperatorText("the e-mail address or the password is wrong")
_THROTTLED = OperatorText("too many wrong passwords: try again in {seconds} s")


class Throttled(Refused):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message, "throttled")
        self.seconds = seconds


def sign_in(users: Users, email: str, password: str) -> str:
    """A new token. Raises Refused."""
    email, token = address(email), secrets.token_urlsafe(32)
    stored = verify(users, email, password)
    with sqlite.immediate(users.db):
        now = clock.now()
        # The password may have been changed while it was being checked.
        users.db.execute(
            "UPDATE users SET signed_in_at = ? WHERE email = ? AND password = ?", (now, email, stored)
        )
        if not users.db.changes():
            raise _wrong(users)
        users.db.execute("DELETE FROM tokens WHERE expires_at <= ?", (now,))
        users.db.execute("INSERT INTO tokens VALUES (?, ?, ?)", (digest(token), email, now + TOKEN_SECONDS))
    audit.record(users.home, "dashboard_sign_in", outcome="signed_in", user=email)
    return token


def verify(users: Users, email: str, password: str) -> str:
    """One throttled attempt. Returns the hash that it matched."""
    if not users.has_admin():
        raise _wrong(users)
    _count_attempt(users, who := digest(email))
    stored: str = users.db.execute("SELECT password FROM users WHERE email = ?", (email,)).get
    if not passwords.matches(stored, password):
        # Audited only for a real user. Those attempts are throttled, and any other address may be a mistyped
        # password.
        if stored:
            audit.record(users.home, "dashboard_sign_in", severity="warning", outcome="refused", user=email)
        raise _wrong(users)
    users.db.execute("DELETE FROM failures WHERE who = ?", (who,))
    return stored


def user_of_token(users: Users, token: str) -> User | None:
    """Whose token it is, with the role as it is now."""
    query = "SELECT email FROM tokens WHERE digest = ? AND expires_at > ?"
    email = users.db.execute(query, (digest(token), clock.now())).get
    return users.get(email) if email else None


def revoke(users: Users, token: str) -> None:
    users.db.execute("DELETE FROM tokens WHERE digest = ?", (digest(token),))


def _count_attempt(users: Users, who: str) -> None:
    """An attempt counts as wrong before it is checked, so that parallel attempts cannot pass the limit."""
    with sqlite.immediate(users.db):
        now = clock.now()
        users.db.execute("DELETE FROM failures WHERE at < ?", (now - _REMEMBER_SECONDS,))
        count, at = users.db.execute("SELECT count, at FROM failures WHERE who = ?", (who,)).get or (0, now)
        if count >= FREE_ATTEMPTS:
            wait = doubling(count - FREE_ATTEMPTS, first=_FIRST_WAIT, longest=_LONGEST_WAIT)
            if 0 < (seconds := math.ceil(at + wait - now)) <= wait:
                raise Throttled(_THROTTLED(users.language, seconds=seconds), seconds)
        users.db.execute("INSERT OR REPLACE INTO failures VALUES (?, ?, ?)", (who, count + 1, now))


def _wrong(users: Users) -> Refused:
    return Refused(_WRONG(users.language), "invalid_credentials")
