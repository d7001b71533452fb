"""An @ call that is sent alone is armed: the sender's next message in that chat goes to that employee."""

from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

ARMED_SECONDS = 600


def arm(inbox: Inbox, call: Event, agent: str) -> None:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_armed_calls VALUES (?, ?, ?, ?)",
        (call.chat, call.sender, agent, call.received_at + ARMED_SECONDS),
    )


def armed_for(inbox: Inbox, event: Event) -> str | None:
    """The employee whose call was still armed when this event arrived."""
    query = "SELECT agent FROM ingress_armed_calls WHERE chat = ? AND sender = ? AND expires_at > ?"
    agent: str | None = inbox.db.execute(query, (event.chat, event.sender, event.received_at)).get
    return agent


def disarm(inbox: Inbox, event: Event) -> None:
    inbox.db.execute(
        "DELETE FROM ingress_armed_calls WHERE chat = ? AND sender = ?", (event.chat, event.sender)
    )
