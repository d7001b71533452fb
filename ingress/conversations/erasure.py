"""Erasing what is kept of messages outside the inbox: their attachments, and the chat history."""

from collections import defaultdict
from collections.abc import Collection

from ingress.conversations import attachments
from ingress.conversations.history import History
from ingress.platform.home import Home


def erase(home: Home, messages: Collection[tuple[str, str]]) -> None:
    """Each is a chat and a message id."""
    by_chat = defaultdict(set)
    for chat, message_id in messages:
        by_chat[chat].add(message_id)
    for chat, message_ids in by_chat.items():
        attachments.erase(home, chat, message_ids)
    with History(home) as history:
        history.erase_messages([message_id for _, message_id in messages])


def expire(home: Home, before: float) -> None:
    attachments.expire(home, before)
    with History(home) as history:
        history.expire(before)
