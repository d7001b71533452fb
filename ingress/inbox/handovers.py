"""The chats that are with staff. No turn starts in one."""

from typing import Literal, NamedTuple

from ingress.inbox import events, updates
from ingress.inbox.answers import Answer
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Status
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import FROM_STAFF

Cause = Literal["keyword", "employee_asked", "taken_by_staff"]

_BLOCKED = """
    SELECT h.chat FROM ingress_handovers h CROSS JOIN ingress_events e ON e.chat = h.chat AND e.head
    WHERE e.status IN ('uncertain', 'quarantined')
"""


class Handover(NamedTuple):
    """The columns are explained in the schema."""

    chat: str
    seq: int
    cause: Cause
    since: float
    ends_at: float
    staff_at: float | None
    told: bool


def get(inbox: Inbox, chat: str) -> Handover | None:
    row = inbox.db.execute("SELECT * FROM ingress_handovers WHERE chat = ?", (chat,)).get
    return Handover._make(row) if row else None


def put(inbox: Inbox, handover: Handover) -> None:
    inbox.db.execute("INSERT OR REPLACE INTO ingress_handovers VALUES (?, ?, ?, ?, ?, ?, ?)", handover)


def silences(inbox: Inbox, event: Event) -> bool:
    """Whether the event's turn must stay silent because the chat is with staff.

    The turn that asked for staff may still answer, until staff take the chat.
    """
    if not (found := get(inbox, event.chat)):
        return False
    return not (found.cause == "employee_asked" and found.seq == event.seq and found.staff_at is None)


def withholds(inbox: Inbox, event: Event, answer: Answer) -> bool:
    """Whether a saved answer must not be sent because the chat is with staff.

    An answer that LINE may have shown already is still sent, so that its delivery is recorded.
    """
    is_wanted = event.kind == FROM_STAFF or event.run_action == "resend" or answer.in_flight
    return not is_wanted and silences(inbox, event)


def in_force(inbox: Inbox, limit: int) -> list[Handover]:
    """Customers who are still waiting for staff come first, with the longest wait at the top."""
    query = "SELECT * FROM ingress_handovers ORDER BY staff_at IS NOT NULL, since LIMIT ?"
    return list(map(Handover._make, inbox.db.execute(query, (limit,))))


def count_waiting(inbox: Inbox) -> int:
    return int(inbox.db.execute("SELECT count(*) FROM ingress_handovers WHERE staff_at IS NULL").get)


def overdue(inbox: Inbox) -> list[Handover]:
    query = "SELECT * FROM ingress_handovers WHERE ends_at <= ? LIMIT 100"
    return list(map(Handover._make, inbox.db.execute(query, (inbox.now,))))


def untold(inbox: Inbox) -> list[Handover]:
    """Handovers whose customer has not been told, because the turn that asked for staff gave no answer."""
    query = """
        SELECT h.* FROM ingress_handovers h CROSS JOIN ingress_events e USING (seq)
        WHERE NOT told AND NOT running
    """
    return list(map(Handover._make, inbox.db.execute(query)))


def blocked_chats(inbox: Inbox) -> list[str]:
    return inbox.column(_BLOCKED)


def unblock_chat(inbox: Inbox, chat: str) -> None:
    """Unblock the chat's line, so that messages from staff wait neither for a runtime nor for an Admin."""
    for event in events.select(inbox, "INDEXED BY events_blocking WHERE chat = ? AND blocking", chat):
        if event.status in (Status.UNCERTAIN, Status.QUARANTINED):
            updates.amend(inbox, event, queued=False)
            inbox.db.execute("INSERT OR IGNORE INTO ingress_handover_skips VALUES (?, ?)", (chat, event.seq))
        elif event.status is Status.READY and event.snapshot and (event.held_for or event.retry_at):
            updates.move(inbox, event, Status.READY)
    inbox.wake("ordinary")


def remove(inbox: Inbox, chat: str) -> None:
    skipped = "WHERE seq IN (SELECT seq FROM ingress_handover_skips WHERE chat = ?)"
    for event in events.select(inbox, skipped, chat):
        if event.unblocked:
            updates.amend(inbox, event, queued=True)
    for table in ("ingress_handovers", "ingress_handover_skips"):
        inbox.db.execute(f"DELETE FROM {table} WHERE chat = ?", (chat,))
