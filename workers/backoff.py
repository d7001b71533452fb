"""How long an event waits before it is tried again."""

import random

from ingress.config.schema import Mistake, Unreadable
from ingress.config.watched import Unsettled
from ingress.inbox import runs, transitions
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.platform.backoff import doubling
from ingress.platform.digests import short
from workers import account_holds

_MAX_SECONDS = 60
_UNREADABLE_SECONDS = (5, 10, 20, 40)
_UNSETTLED_SECONDS = 0.2


def exponential(event: Event) -> float:
    """With jitter, so that events which failed together are not all tried again together."""
    return doubling(event.failures, first=1, longest=_MAX_SECONDS) * random.uniform(0.5, 1)


def before_repeat(event: Event) -> float:
    """About a second before the first repeat of `safe_to_repeat`, and three before the second."""
    return 3.0 ** (runs.MAX_REPEATS - (event.repeats or 0)) * random.uniform(0.75, 1.25)


def after_unreadable(inbox: Inbox, event: Event, error: Unreadable, reason: Reason) -> Event:
    """Try a ready event again later. The fifth failure in a row quarantines it.

    A Mistake does not count as a failure: the event waits until the settings are corrected.
    """
    if isinstance(error, Mistake):
        return transitions.hold(inbox, event, account_holds.for_mistake(inbox, error))
    if isinstance(error, Unsettled):
        return transitions.delay(inbox, event, inbox.now + _UNSETTLED_SECONDS)
    failures = event.failures if event.reason is reason else 0
    if failures == len(_UNREADABLE_SECONDS):
        return transitions.quarantine(inbox, event, reason, str(error))
    inbox.log("info", "settings_unreadable", ingress_id=short(event.id), cause=str(error))
    return transitions.postpone(
        inbox, event, reason, seconds=_UNREADABLE_SECONDS[failures], failures=failures + 1
    )
