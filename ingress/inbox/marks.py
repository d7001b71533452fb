"""Small named facts, some with an expiry: an armed @ call, a halted chat, a paired user, a throttle."""

from typing import Any

from ingress.inbox.storage.connection import Inbox

Value = str | int | float
_LIVE = "(expires_at IS NULL OR expires_at > ?)"


def put(inbox: Inbox, name: str, key: str, value: Value = 1, *, until: float | None = None) -> None:
    inbox.db.execute("INSERT OR REPLACE INTO ingress_marks VALUES (?, ?, ?, ?)", (name, key, value, until))


def get(inbox: Inbox, name: str, key: str, *, at: float | None = None) -> Any:
    """The value, or None if there is none at that time."""
    return inbox.db.execute(
        f"SELECT value FROM ingress_marks WHERE name = ? AND key = ? AND {_LIVE}",
        (name, key, at or inbox.now),
    ).get


def named(inbox: Inbox, name: str) -> dict[str, Any]:
    query = f"SELECT key, value FROM ingress_marks WHERE name = ? AND {_LIVE}"
    return dict(inbox.db.execute(query, (name, inbox.now)).fetchall())  # type: ignore[arg-type]


def drop(inbox: Inbox, name: str, key: str) -> None:
    inbox.db.execute("DELETE FROM ingress_marks WHERE name = ? AND key = ?", (name, key))


def throttle(inbox: Inbox, seconds: float, name: str, key: str = "") -> bool:
    """A throttle: true once, and not again until the time has passed."""
    if get(inbox, name, key) is not None:
        return False
    put(inbox, name, key, until=inbox.now + seconds)
    return True


def change(inbox: Inbox, name: str, key: str, value: Value) -> None:
    """A new value, with the same expiry."""
    inbox.db.execute("UPDATE ingress_marks SET value = ? WHERE name = ? AND key = ?", (value, name, key))


def any_named(inbox: Inbox, name: str) -> bool:
    return inbox.db.execute("SELECT 1 FROM ingress_marks WHERE name = ? LIMIT 1", (name,)).get is not None
