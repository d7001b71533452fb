"""The chats that an admin has halted with !STOP."""

from ingress.inbox.storage.connection import Inbox


def halt(inbox: Inbox, chat: str) -> None:
    inbox.db.execute("INSERT OR REPLACE INTO ingress_halts VALUES (?, ?)", (chat, inbox.now))


def resume(inbox: Inbox, chat: str) -> None:
    inbox.db.execute("DELETE FROM ingress_halts WHERE chat = ?", (chat,))


def is_halted(inbox: Inbox, chat: str) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_halts WHERE chat = ?", chat)
