"""Keeps something from being done again too soon. It is stored, so a restart does not reset it."""

from ingress.inbox.storage.connection import Inbox


def allow(inbox: Inbox, seconds: float, name: str, key: str = "") -> bool:
    """True once, and then false until that many seconds have passed."""
    if is_active(inbox, name, key):
        return False
    start(inbox, seconds, name, key)
    return True


def start(inbox: Inbox, seconds: float, name: str, key: str = "") -> None:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_throttles VALUES (?, ?, ?)", (name, key, inbox.now + seconds)
    )


def is_active(inbox: Inbox, name: str, key: str = "") -> bool:
    query = "SELECT 1 FROM ingress_throttles WHERE name = ? AND key = ? AND expires_at > ?"
    return inbox.has_row(query, name, key, inbox.now)


def active_keys(inbox: Inbox, name: str) -> set[str]:
    query = "SELECT key FROM ingress_throttles WHERE name = ? AND expires_at > ?"
    return set(inbox.column(query, name, inbox.now))


def reset(inbox: Inbox, name: str, key: str = "") -> None:
    inbox.db.execute("DELETE FROM ingress_throttles WHERE name = ? AND key = ?", (name, key))
