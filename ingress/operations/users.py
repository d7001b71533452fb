"""The people who may use the dashboard, in users.db."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, get_args

from ingress.operations import audit, passwords
from ingress.platform import clock, sqlite
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText

Role = Literal["admin", "manager", "employee"]
# Each may do all that the later ones may.
ROLES: tuple[Role, ...] = get_args(Role)

MIGRATIONS = [
    """
    CREATE TABLE users (
        email TEXT PRIMARY KEY,
        role TEXT NOT NULL CHECK (role IN ('admin', 'manager', 'employee')),
        created_at REAL NOT NULL,
        signed_in_at REAL,
        password TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE tokens (digest TEXT PRIMARY KEY, email TEXT NOT NULL, expires_at REAL NOT NULL);
    -- Wrong passwords in a row, by a digest of what was typed as the address: it may be a password.
    CREATE TABLE failures (who TEXT PRIMARY KEY, count INTEGER NOT NULL, at REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX failures_age ON failures (at);
    """
]
_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,189}")
_USER = "SELECT email, role, created_at, signed_in_at FROM users"
_SIGN_OUT = "DELETE FROM tokens WHERE email = ?"
_REFUSALS = {
    "invalid_email": OperatorText("that is not an e-mail address"),
    "invalid_role": OperatorText("the role must be admin, manager or employee"),
    "invalid_password": OperatorText(
        "a password is one line of {min_length} to {max_length} characters",
        min_length=passwords.MIN_LENGTH,
        max_length=passwords.MAX_LENGTH,
    ),
    "user_exists": OperatorText("there is already a user with that address"),
    "no_such_user": OperatorText("no user has that address"),
    "last_admin": OperatorText("there must be an Admin, or nobody could approve anything"),
}


class User(NamedTuple):
    email: str
    role: Role
    created_at: float
    signed_in_at: float | None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) <= ROLES.index(role)


def address(typed: str) -> str:
    return typed.strip().lower()


class Users:
    """For one thread at a time. Only adding a user creates the file."""

    def __init__(self, home: Home, language: Language = "en") -> None:
        self.home, self.language = home, language
        # Who the audit trail says made a change.
        self.actor = "command line"
        self.db = sqlite.connect(home.users, MIGRATIONS, read_only=not home.users.exists())

    def __enter__(self) -> "Users":
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def has_admin(self) -> bool:
        return self.db.execute("SELECT 1 FROM users WHERE role = 'admin' LIMIT 1").get is not None

    def all(self) -> list[User]:
        return list(map(User._make, self.db.execute(f"{_USER} ORDER BY email")))

    def get(self, email: str) -> User | None:
        # Input that was not UTF-8 is not printable either, and SQLite cannot be given it.
        if not (email := address(email)).isprintable():
            return None
        row = self.db.execute(f"{_USER} WHERE email = ?", (email,)).fetchone()
        return User._make(row) if row else None

    def add(self, email: str, password: str, role: str = "admin") -> None:
        if not (_EMAIL.fullmatch(email := address(email)) and email.isprintable()):
            raise self._refusal("invalid_email")
        row = (email, self._role(role), clock.now(), self._hashed(password))
        if not self.db.filename:
            self.home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.db.close()
            self.db = sqlite.connect(self.home.users, MIGRATIONS)
        with self._change("added", email, role):
            if self.get(email):
                raise self._refusal("user_exists")
            self.db.execute("INSERT INTO users VALUES (?, ?, ?, NULL, ?)", row)

    def set_role(self, email: str, role: str) -> None:
        email = self._existing(email)
        with self._change("role_changed", email, role):
            self.db.execute("UPDATE users SET role = ? WHERE email = ?", (self._role(role), email))

    def set_password(self, email: str, password: str) -> None:
        """Also ends the user's sessions, and lifts a lock-out."""
        email, hashed = self._existing(email), self._hashed(password)
        with self._change("password_changed", email):
            self.db.execute("UPDATE users SET password = ? WHERE email = ?", (hashed, email))
            self.db.execute("DELETE FROM failures WHERE who = ?", (digest(email),))
            self.db.execute(_SIGN_OUT, (email,))

    def remove(self, email: str) -> None:
        email = self._existing(email)
        with self._change("removed", email):
            self.db.execute("DELETE FROM users WHERE email = ?", (email,))
            self.db.execute(_SIGN_OUT, (email,))

    def sign_out(self, email: str) -> None:
        """End all of the user's sessions."""
        email = self._existing(email)
        with self._change("signed_out", email):
            self.db.execute(_SIGN_OUT, (email,))

    @contextmanager
    def _change(self, outcome: str, email: str, role: str | None = None) -> Iterator[None]:
        with sqlite.immediate(self.db):
            yield
            # Checked inside the transaction: two Admins may be removing each other.
            if not self.has_admin():
                raise self._refusal("last_admin")
        audit.record(self.home, "dashboard_user", outcome=outcome, user=email, role=role, actor=self.actor)

    def _existing(self, email: str) -> str:
        if not (user := self.get(email)):
            raise self._refusal("no_such_user")
        return user.email

    def _role(self, role: str) -> str:
        if role not in ROLES:
            raise self._refusal("invalid_role")
        return role

    def _hashed(self, password: str) -> str:
        if not passwords.acceptable(password):
            raise self._refusal("invalid_password")
        return passwords.hashed(password)

    def _refusal(self, code: str) -> Refused:
        return Refused(_REFUSALS[code](self.language), code)
