"""An event's row, and the one way in which its state changes."""

import functools
from typing import Any, NamedTuple

from ingress.inbox import alert_queue
from ingress.inbox.states import EXPECTED, PARKED, RUNNING, Lane, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short


class Event(NamedTuple):
    """The columns are explained in the schema."""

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
    status: Status
    reason: str | None
    revision: int
    updated_at: float
    attempt: int
    failures: int
    retry_at: float | None
    lease: int | None
    later_run_id: str | None
    run_action: str | None
    repeats: int | None
    merged_into: int | None
    replied: bool

    @property
    def run_id(self) -> str:
        return self.later_run_id or self.id

    @property
    def one_to_one(self) -> bool:
        return self.sender != "" and self.sender == self.conversation


COLUMNS = ", ".join(f"e.{name}" for name in Event._fields)
WIDTH = len(Event._fields)
# A lease is renewed without a new revision, and anything else that happens to an event makes one.
FENCE = "seq = ? AND revision = ? AND lease IS ? AND later_run_id IS ?"
_POSITIONS = {name: position for position, name in enumerate(Event._fields)}


class Stale(Exception):
    """The event has changed since it was read, so it is no longer the caller's to change."""


def select(inbox: Inbox, clauses: str, *values: Any) -> list[Event]:
    return list(
        map(Event._make, inbox.db.execute(f"SELECT {COLUMNS} FROM ingress_events e {clauses}", values))
    )


def get(inbox: Inbox, seq: int) -> Event | None:
    return next(iter(select(inbox, "WHERE seq = ?", seq)), None)


def fence(event: Event) -> tuple[Any, ...]:
    return event.seq, event.revision, event.lease, event.later_run_id


def amend(inbox: Inbox, event: Event, **columns: Any) -> Event:
    """Change columns of an event that is still as it was read, or raise Stale."""
    inbox.db.execute(_update(*columns), (*columns.values(), *fence(event)))
    if not inbox.db.changes():
        raise Stale
    row = list(event)
    for name, value in columns.items():
        if name in _POSITIONS:
            row[_POSITIONS[name]] = value
    return Event._make(row)


def move(inbox: Inbox, event: Event, status: Status, reason: str | None = None, **columns: Any) -> Event:
    """Change an event's state, with its log line and its alert."""
    # SQLite rewrites every index on a column that is set, changed or not.
    if reason != event.reason:
        columns["reason"] = reason
    if event.retry_at is not None:
        columns.setdefault("retry_at", None)
    if status not in RUNNING:
        # A trigger then finds the chat's head anew.
        columns.update(lease=None, lease_until=None, head=0)
    if status in ("completed", "closed"):
        columns["message_id"] = None
    elif status in PARKED and not event.queued and event.lane == "ordinary":
        columns["queued"] = True
    moved = amend(inbox, event, status=status, revision=event.revision + 1, updated_at=inbox.now, **columns)
    # The alert that sums these up is the warning; a flood of them would bury it.
    inbox.log(
        "info",
        f"event_{status}",
        ingress_id=short(event.id),
        reason=reason,
        attempt=moved.attempt or None,
        run_id=moved.later_run_id,
    )
    if status in PARKED and reason not in EXPECTED:
        alert_queue.add_parked(inbox, event.seq, status, reason or status)
    return moved


@functools.cache
def _update(*names: str) -> str:
    # OR FAIL spares SQLite a copy of every page for undoing one statement: an error undoes the transaction.
    return f"UPDATE OR FAIL ingress_events SET {', '.join(f'{name} = ?' for name in names)} WHERE {FENCE}"
