"""What a persona or a notice said before its latest edit in the dashboard."""

from typing import NamedTuple

from ingress.inbox.storage.connection import Inbox


class Previous(NamedTuple):
    text: str | None
    replaced_by: str
    replaced_at: float


def store(inbox: Inbox, agent: str, name: str, text: str | None, admin: str) -> None:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_previous_texts VALUES (?, ?, ?, ?, ?)",
        (agent, name, text, admin, inbox.now),
    )


def get(inbox: Inbox, agent: str, name: str) -> Previous | None:
    query = "SELECT text, replaced_by, replaced_at FROM ingress_previous_texts WHERE agent = ? AND name = ?"
    row = inbox.db.execute(query, (agent, name)).get
    return Previous._make(row) if row else None
