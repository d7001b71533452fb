"""Writing and reading the record of a conversation in plain texts."""

from ingress.conversations.message import Message
from ingress.platform.digests import digest


def exchange(said, answer, message_id=None):
    line_id, event = message_id and digest(message_id), message_id and digest("event", message_id)
    return [
        Message("customer", said, line_id=line_id, event=event),
        Message("employee", answer, event=event),
    ]


def texts(history, chat, agent="assistant", turns=1000, characters=32_000):
    return [message.text for turn in history.recent(chat, agent, turns, characters) for message in turn]
