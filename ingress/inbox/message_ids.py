"""LINE's ids of earlier messages, by which a quote or an edit finds what it refers to. No text is kept."""

from collections.abc import Iterable

from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent, string

_IN_CHAT = """
    FROM ingress_message_ids m CROSS JOIN ingress_events e USING (seq) WHERE m.message_id = ? AND e.chat = ?
"""


def add_sent(inbox: Inbox, sent: Iterable[tuple[str, int]]) -> None:
    """Each is LINE's id for a message of ours, and the seq of the event that it answered."""
    inbox.db.executemany("INSERT OR IGNORE INTO ingress_message_ids VALUES (?, ?, NULL)", sent)


def add_received(inbox: Inbox, event: Event, line_event: LineEvent) -> None:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_message_ids VALUES (?, ?, ?)",
        (line_event.message_id, event.seq, line_event.timestamp or event.received_at),
    )


def quoted_answer(inbox: Inbox, chat: str, line_event: LineEvent) -> str | None:
    """If the message quotes one of ours, the id of the event that ours answered."""
    if not (quoted := string(line_event.message, "quotedMessageId")):
        return None
    found: str | None = inbox.db.execute(f"SELECT e.id {_IN_CHAT} AND written_at IS NULL", (quoted, chat)).get
    return found


def last_written(inbox: Inbox, event: Event) -> float | None:
    """The time of the latest version of the event's message that was addressed to us, if any was."""
    found: float | None = inbox.db.execute(
        f"SELECT written_at {_IN_CHAT}", (event.message_id, event.chat)
    ).get
    return found
