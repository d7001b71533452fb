"""The two statements that change an event's row. Only this package may use them, which CI enforces.

Code outside it uses the named operations in transitions.py, attempts.py, merging.py and runs.py.
"""

import functools
from typing import Any, TypedDict, Unpack

from ingress.inbox import alert_queue, lifecycle
from ingress.inbox.events import FENCE, Button, Event, RunAction, Stale, fence
from ingress.inbox.lifecycle import FINISHED, PARKED, RUNNING, Lane, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short

_POSITIONS = {name: position for position, name in enumerate(Event._fields)}


class Columns(TypedDict, total=False):
    """What an operation may set. The state and its reason are not here: only `move` changes them."""

    credential: str
    snapshot: str | None
    agent: str | None
    called: bool
    lane: Lane
    queued: bool
    deadline: float
    button: Button | None
    message_id: str | None
    revision: int
    attempt: int
    failures: int
    retry_at: float | None
    held_for: str
    lease: int
    lease_until: float
    later_run_id: str
    run_action: RunAction
    repeats: int | None
    merged_into: int | None
    token_digest: str
    replied: bool
    sent_to_bot: bool


def amend(inbox: Inbox, event: Event, **columns: Unpack[Columns]) -> Event:
    """Change columns of an event without moving it. Raises Stale."""
    return _write(inbox, event, dict(columns))


def move(
    inbox: Inbox,
    event: Event,
    status: Status,
    reason: Reason | None = None,
    detail: str | None = None,
    **columns: Unpack[Columns],
) -> Event:
    """Change an event's state, log that, and queue its alert. Raises Stale or IllegalMove."""
    lifecycle.check_move(event.status, status, reason)
    changes: dict[str, Any] = {"status": status, "revision": event.revision + 1, "updated_at": inbox.now}
    # A column is set only if it changes, because SQLite rewrites every index on a column that is set.
    if (reason, detail) != (event.reason, event.detail):
        changes.update(reason=reason, detail=detail)
    if event.retry_at is not None:
        changes["retry_at"] = None
    if event.held_for is not None:
        changes["held_for"] = None
    if status not in RUNNING:
        # A trigger then works out which event is the head of the chat.
        changes.update(lease=None, lease_until=None, head=0)
    if status in FINISHED:
        changes["message_id"] = None
    elif status in PARKED and not event.queued and event.lane == "ordinary":
        changes["queued"] = True
    changes.update(columns)
    moved = _write(inbox, event, changes)
    # Even a parked event is logged as info. Its alert is the warning, and one alert covers many events.
    inbox.log(
        "info",
        f"event_{status}",
        ingress_id=short(event.id),
        reason=reason,
        attempt=moved.attempt or None,
        run_id=moved.later_run_id,
    )
    if reason and (alert_type := lifecycle.alert_type(status, reason)):
        alert_queue.add(inbox, alert_type, reason, event.seq)
    return moved


def _write(inbox: Inbox, event: Event, changes: dict[str, Any]) -> Event:
    inbox.db.execute(_statement(*changes), (*changes.values(), *fence(event)))
    if not inbox.db.changes():
        raise Stale
    # This is several times quicker than `_replace`, and runs three times for every event.
    row = list(event)
    for name, value in changes.items():
        if name in _POSITIONS:
            row[_POSITIONS[name]] = value
    return Event._make(row)


@functools.cache
def _statement(*names: str) -> str:
    # With OR FAIL, SQLite keeps no undo copy for this one statement. After an error, the caller's whole
    # transaction or savepoint is undone anyway.
    return f"UPDATE OR FAIL ingress_events SET {', '.join(f'{name} = ?' for name in names)} WHERE {FENCE}"
