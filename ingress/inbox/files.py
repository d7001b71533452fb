"""The files that answers have named for download."""

from ingress.inbox.events import Event
from ingress.inbox.store import Inbox


def add(inbox: Inbox, event: Event, path: str, size: int) -> None:
    inbox.db.execute(
        "INSERT INTO ingress_files (seq, agent, path, bytes, at) VALUES (?, ?, ?, ?, ?)",
        (event.seq, event.agent, path, size, inbox.now),
    )
