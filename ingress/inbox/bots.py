"""What is known of each forwarded bot: whether its replies come through us, and what it has been sent."""

from typing import NamedTuple

from ingress.inbox import updates
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

# After this many messages in a row with no reply through us, the bot is taken to reply straight to LINE.
_MAX_UNANSWERED = 20


class Replies(NamedTuple):
    """The columns are explained in the schema."""

    replied_at: float | None = None
    unanswered: int = 0

    @property
    def come_through_us(self) -> bool | None:
        """None until the bot has handled a message."""
        if self.replied_at is None:
            return False if self.unanswered else None
        return self.unanswered < _MAX_UNANSWERED


def replies(inbox: Inbox, agent: str | None) -> Replies:
    row = inbox.db.execute("SELECT replied_at, unanswered FROM ingress_bots WHERE agent = ?", (agent,)).get
    return Replies(*row or ())


def note_reply(inbox: Inbox, event: Event) -> None:
    inbox.db.execute("INSERT OR REPLACE INTO ingress_bots VALUES (?, ?, 0)", (event.agent, inbox.now))


def note_no_reply(inbox: Inbox, event: Event) -> None:
    # In a group, and to anything but text, a bot often has nothing to say.
    if event.one_to_one and event.kind == "text":
        inbox.db.execute(
            "INSERT INTO ingress_bots VALUES (?, NULL, 1)"
            " ON CONFLICT (agent) DO UPDATE SET unanswered = unanswered + 1 WHERE unanswered < ?",
            (event.agent, _MAX_UNANSWERED),
        )


def note_sent(inbox: Inbox, event: Event) -> None:
    """Record that the bot may have received the event, which is going to be forwarded again."""
    updates.amend(inbox, event, sent_to_bot=True)


def was_sent(inbox: Inbox, event: Event) -> bool:
    """Whether the bot may have had this event before the present attempt."""
    # An operator can only retry an event that never ran.
    if event.run_action not in (None, "retry"):
        return True
    query = "SELECT sent_to_bot FROM ingress_events WHERE seq = ?"
    return event.attempt > 1 and bool(inbox.db.execute(query, (event.seq,)).get)
