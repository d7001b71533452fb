"""The queue of closed messages whose history and attachments, outside the inbox, are still to be erased."""

from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox


def add(inbox: Inbox, event: Event) -> None:
    if event.message_id:
        inbox.db.execute(
            "INSERT OR IGNORE INTO ingress_erasures VALUES (?, ?)", (event.chat, event.message_id)
        )


def pending(inbox: Inbox) -> list[tuple[str, str]]:
    """Each is a chat and a message id."""
    return list(inbox.db.execute("SELECT chat, message_id FROM ingress_erasures"))


def remove(inbox: Inbox, messages: list[tuple[str, str]]) -> None:
    inbox.db.executemany("DELETE FROM ingress_erasures WHERE chat = ? AND message_id = ?", messages)
