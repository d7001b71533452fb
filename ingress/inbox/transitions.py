"""What can be done with an event that no worker is running. Each raises Stale if the event has changed."""

from ingress.inbox import updates
from ingress.inbox.events import Event
from ingress.inbox.holds import Hold
from ingress.inbox.lifecycle import Lane, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.updates import Columns


def assign(inbox: Inbox, event: Event, *, agent: str, called: bool, snapshot: str) -> Event:
    """Give the event its employee and its snapshot, after which a worker may claim it."""
    if event.reason:
        event = updates.move(inbox, event, Status.READY, failures=0)
    inbox.wake(event.lane)
    return updates.amend(inbox, event, agent=agent, called=called, snapshot=snapshot)


def set_lane(inbox: Inbox, event: Event, lane: Lane) -> Event:
    if lane == event.lane:
        return event
    return updates.amend(inbox, event, lane=lane, queued=lane == "ordinary")


def delay(inbox: Inbox, event: Event, until: float) -> Event:
    """Keep a ready event from being taken before that time. It does not count as a failure."""
    return updates.amend(inbox, event, retry_at=until)


def postpone(inbox: Inbox, event: Event, reason: Reason, *, seconds: float, failures: int) -> Event:
    """Like `delay`, with a reason that operators see and a count of the failures in a row."""
    return updates.move(inbox, event, Status.READY, reason, failures=failures, retry_at=inbox.now + seconds)


def hold(inbox: Inbox, event: Event, hold: Hold) -> Event:
    """Set a ready event aside until the hold is lifted."""
    return updates.move(inbox, event, Status.READY, hold.reason, hold.detail, held_for=hold.key)


def complete(inbox: Inbox, event: Event, reason: Reason, *, agent: str | None = None) -> Event:
    """End an event that needs no turn. `agent` is for one that has not been assigned to an employee."""
    columns: Columns = {"agent": agent} if agent else {}
    return updates.move(inbox, event, Status.COMPLETED, reason, None, **columns)


def refuse(inbox: Inbox, event: Event, reason: Reason) -> Event:
    """Park an event whose turn may not start. Its chat goes on."""
    return updates.move(inbox, event, Status.FAILED_BEFORE_DISPATCH, reason)


def quarantine(inbox: Inbox, event: Event, reason: Reason, detail: str | None = None) -> Event:
    """Park an event, and block its chat, until an operator acts."""
    return updates.move(inbox, event, Status.QUARANTINED, reason, detail)


def withhold(inbox: Inbox, event: Event, reason: Reason, detail: str | None = None) -> Event:
    """Stop an answer that was waiting for a reply token from being sent automatically."""
    return updates.move(inbox, event, Status.UNDELIVERED, reason, detail)


def close_unsent(inbox: Inbox, event: Event) -> Event:
    inbox.wake(event.lane)
    return updates.move(inbox, event, Status.CLOSED, Reason.UNSENT)
