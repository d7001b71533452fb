"""`auto_retry`: the owner's standing consent to put a parked event back in line once its cause is gone.

It covers only what cannot happen twice: a turn that never ran, a saved answer that LINE never took, and a
Push that keeps its retry key. Each passes the same rules as an operator's `retry` or `resend`, and is
recorded in the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.inbox import lookup, quotas, usage
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.operations import filters, resolve
from ingress.operations.actions import Action, Order, Rules
from ingress.operations.alerts import LOW_QUOTA
from ingress.routing import channels

_ACTOR = "auto_retry"
_ACTIONS: Sequence[tuple[Status, Reason, Action]] = (
    (Status.QUARANTINED, Reason.SNAPSHOT_UNAVAILABLE, "retry"),
    (Status.QUARANTINED, Reason.REVALIDATION_UNAVAILABLE, "retry"),
    (Status.FAILED_BEFORE_DISPATCH, Reason.BUDGET_EXCEEDED, "retry"),
    (Status.UNDELIVERED, Reason.REVALIDATION_UNAVAILABLE, "resend"),
    (Status.UNDELIVERED, Reason.PUSH_QUOTA_EXCEEDED, "resend"),
    (Status.UNCERTAIN, Reason.PUSH_DELIVERY_UNCERTAIN, "resend"),
)
_WAIT_FOR_LINE = (Reason.PUSH_QUOTA_EXCEEDED, Reason.PUSH_DELIVERY_UNCERTAIN)


class Due(NamedTuple):
    event: Event
    action: Action


def is_on(view: View) -> bool:
    """Raises Unreadable."""
    switches = view.config.channel_ingress
    return switches.auto_retry and switches.line_enabled


def due(inbox: Inbox, settings: Settings) -> list[Due]:
    """Oldest first. It changes nothing. Raises Unreadable."""
    if not is_on(view := settings.settled()):
        return []
    rules, any_time = Rules(inbox, settings), filters.period(inbox, settings, None, None, None)
    found = [
        Due(stored.event, action)
        for status, reason, action in _ACTIONS
        for stored in lookup.parked(inbox, status, reason, any_time, with_content=True)
        if not stored.restored
        and (reason not in _WAIT_FOR_LINE or _can_push_again(inbox, view, stored.event))
        and not rules.objection(stored, action, confirmed=_keeps_retry_key(stored.event))
    ]
    return sorted(found, key=lambda one: one.event.seq)


def apply(inbox: Inbox, settings: Settings, found: Sequence[Due]) -> int:
    """Inside a transaction. Returns how many events went back in line. Raises Unreadable."""
    rules, applied = Rules(inbox, settings), 0
    cap = settings.latest().config.channel_ingress.sender_turns_per_hour
    for event, action in found:
        # Admission lets a later run past the cap, and one sender's backlog must not use up the new budget.
        if cap and event.reason is Reason.BUDGET_EXCEEDED and not usage.count_turn(inbox, event, cap):
            continue
        order = Order(action, event.reason or "", _keeps_retry_key(event), None)
        applied += len(resolve.apply_each(rules, [resolve.Target.of(event)], order, _ACTOR)["applied"])
    return applied


def _keeps_retry_key(event: Event) -> bool:
    """LINE honours the key for 24 hours, and the answer is erased before that, so it cannot show twice."""
    return event.reason is Reason.PUSH_DELIVERY_UNCERTAIN


def _can_push_again(inbox: Inbox, view: View, event: Event) -> bool:
    """Whether LINE has reported enough quota since the event was parked.

    Its figure is approximate, so it has to show plenty, and an answer gets only one more try.
    """
    try:
        account = channels.account_of(view, inbox, event)
    except Unreadable:
        return False
    if account is None or event.run_action == "resend":
        return False
    return any(
        reading["account"] == account.name
        and reading["checked_at"] > event.updated_at
        and (reading["limit"] is None or (reading["remaining"] or 0) > reading["limit"] * LOW_QUOTA)
        for reading in quotas.readings(inbox)
    )
