"""An event's row, and reading it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ingress.inbox.lifecycle import REASON_BY_CODE, STATUS_BY_CODE, Lane, Reason, Status
from ingress.inbox.storage.connection import Inbox

# Who allowed a run after the first: an operator, or `safe_to_repeat` ("repeat").
RunAction = Literal["retry", "rerun", "resend", "release", "replay", "repeat"]
Button = Literal["sending", "shown"]


class Event(NamedTuple):
    """The columns are explained in storage/schema/."""

    status: Status
    reason: Reason | None
    detail: str | None
    seq: int
    id: str
    account: str
    conversation: str
    sender: str
    chat: str
    kind: str
    message_id: str | None
    received_at: float
    deadline: float
    credential: str
    snapshot: str | None
    agent: str | None
    called: bool
    lane: Lane
    queued: bool
    revision: int
    updated_at: float
    attempt: int
    failures: int
    retry_at: float | None
    held_for: str | None
    lease: int | None
    later_run_id: str | None
    run_action: RunAction | None
    repeats: int | None
    merged_into: int | None
    replied: bool

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Event":
        """From a row that begins with COLUMNS."""
        return cls._make((STATUS_BY_CODE[row[0]], REASON_BY_CODE.get(row[1]), *row[2:WIDTH]))

    @property
    def run_id(self) -> str:
        return self.later_run_id or self.id

    @property
    def unblocked(self) -> bool:
        """Whether the event would block its chat, but `unblock_after_seconds` has let the chat go on."""
        return (
            self.status in (Status.UNCERTAIN, Status.QUARANTINED)
            and self.lane == "ordinary"
            and not self.queued
        )

    @property
    def waiting_since(self) -> float:
        """When the wait for an answer began. For a replayed event, that is the replay and not its arrival."""
        return self.updated_at if self.run_action == "replay" else self.received_at

    @property
    def one_to_one(self) -> bool:
        return self.sender != "" and self.sender == self.conversation


COLUMNS = ", ".join(f"e.{name}" for name in Event._fields)
WIDTH = len(Event._fields)
# The condition that an event is still as it was read. Every move makes a new revision.
FENCE = "seq = ? AND revision = ? AND lease IS ? AND later_run_id IS ?"


class Stale(Exception):
    """The event has changed since it was read, so the caller may no longer change it."""


def fence(event: Event) -> tuple[Any, ...]:
    """The values for FENCE."""
    return event.seq, event.revision, event.lease, event.later_run_id


def require_current(inbox: Inbox, event: Event) -> float:
    """Raises Stale unless the event is as it was read.

    Returns its reply deadline, which changes without a new revision when the token is spent on a notice.
    """
    deadline: float | None = inbox.db.execute(
        f"SELECT deadline FROM ingress_events WHERE {FENCE}", fence(event)
    ).get
    if deadline is None:
        raise Stale
    return deadline


def select(inbox: Inbox, clauses: str, *values: Any) -> list[Event]:
    return list(map(Event.of, inbox.db.execute(f"SELECT {COLUMNS} FROM ingress_events e {clauses}", values)))


def first(inbox: Inbox, clauses: str, *values: Any) -> Event | None:
    return next(iter(select(inbox, clauses, *values)), None)


def get(inbox: Inbox, seq: int) -> Event | None:
    return first(inbox, "WHERE seq = ?", seq)


def with_id(inbox: Inbox, ingress_id: str) -> Event | None:
    return first(inbox, "WHERE id = ?", ingress_id)
