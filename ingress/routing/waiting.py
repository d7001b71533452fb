"""What a waiting event does when the settings cannot be read, or its employee is paused."""

from ingress.config.schema import Unreadable
from ingress.config.watched import Unsettled
from ingress.inbox import events
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short

_BACKOFF_SECONDS = (5, 10, 20, 40)
_SETTLE_PAUSE = 0.2
_PAUSED_SECONDS = 3


def for_employee(inbox: Inbox, event: Event) -> None:
    """Look again in a moment, for as long as the event's payload is kept."""
    retry_at = inbox.now + _PAUSED_SECONDS
    if event.reason == "employee_paused":
        events.amend(inbox, event, retry_at=retry_at)
    else:
        events.move(inbox, event, "ready", "employee_paused", retry_at=retry_at)


def back_off(inbox: Inbox, event: Event, error: Unreadable, reason: str) -> Event:
    """Try again later; the fifth failure in a row quarantines the event for `reason`."""
    if isinstance(error, Unsettled):
        return events.amend(inbox, event, retry_at=inbox.now + _SETTLE_PAUSE)
    failures = event.failures if event.reason == reason else 0
    if failures == len(_BACKOFF_SECONDS):
        return events.move(inbox, event, "quarantined", reason)
    retry_at = inbox.now + _BACKOFF_SECONDS[failures]
    inbox.log("info", "settings_unreadable", ingress_id=short(event.id), cause=str(error))
    return events.move(inbox, event, "ready", reason, failures=failures + 1, retry_at=retry_at)
