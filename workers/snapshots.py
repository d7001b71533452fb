"""The step between storing an event and claiming it: give it its employee, its lane and its snapshot."""

import time
from functools import partial

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.config.watched import SETTLE_SECONDS
from ingress.inbox import (
    armed_calls,
    claims,
    edge_links,
    intake,
    isolation,
    message_ids,
    snapshots,
    tokens,
    transitions,
    unsend,
)
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent
from ingress.routing import assignment, intent
from ingress.routing.assignment import Assignment
from ingress.routing.snapshot import Changed
from workers import backoff, handover

# An event this old may have arrived under other settings than the current ones, so it gets no snapshot.
_TOO_OLD_SECONDS = 300
_BATCH = 256
_AFTER_STOP_SECONDS = 20


def take(inbox: Inbox, settings: Settings) -> None:
    """Take the snapshots of one batch of events, oldest first."""
    if due := intake.due_for_snapshot(inbox, _BATCH):
        step = partial(_take_one, inbox, settings.settled(inbox.now), intake.backing_off(inbox))
        isolation.for_each(inbox, due, step)
        if len(due) == _BATCH:
            inbox.wake("snapshots")


def take_remaining(inbox: Inbox, settings: Settings) -> None:
    """Take the remaining snapshots at a stop.

    An event without one is quarantined if the service stays down.
    """
    give_up_at = time.monotonic() + _AFTER_STOP_SECONDS
    while intake.any_untried(inbox) and time.monotonic() < give_up_at:
        with inbox.transaction():
            claims.end_backoff(inbox, float("inf"), _BATCH)
            all_delayed = not intake.due_for_snapshot(inbox, 1)
            take(inbox, settings)
        if all_delayed:
            # They are waiting for a settings file that has just been saved, which takes a second.
            give_up_at = min(give_up_at, time.monotonic() + 2 * SETTLE_SECONDS)
            time.sleep(0.05)


def _take_one(inbox: Inbox, view: View, backing_off: dict[str, tuple[int, float]], seq: int) -> None:
    """`backing_off` has, for each chat, the first event that is waiting to try again, and until when."""
    event, line_event, is_unsent = intake.load(inbox, seq)
    first_waiting, until = backing_off.get(event.chat, (event.seq, 0))
    if edge_links.delay_snapshot(inbox, event):
        return
    if is_unsent:
        unsend.erase(inbox, event)
    elif _is_too_old(inbox, event):
        transitions.quarantine(inbox, _guess_lane(inbox, event, line_event), Reason.SNAPSHOT_UNAVAILABLE)
    elif first_waiting < event.seq and inbox.now < until:
        # A chat's snapshots are taken in order, because the message before may arm an @ call for this one.
        transitions.delay(inbox, event, until)
    else:
        try:
            if assigned := _apply(
                inbox, event, line_event, assignment.decide(view, inbox, event, line_event)
            ):
                handover.begin_on_keyword(inbox, view, assigned, line_event)
        except Changed as change:
            event = _guess_lane(inbox, event, line_event)
            transitions.quarantine(inbox, event, Reason.AUTHORIZATION_CHANGED, change.detail)
        except Unreadable as error:
            event = _guess_lane(inbox, event, line_event)
            event = backoff.after_unreadable(inbox, event, error, Reason.SNAPSHOT_UNAVAILABLE)
            if event.retry_at:
                backing_off[event.chat] = (event.seq, event.retry_at)


def _is_too_old(inbox: Inbox, event: Event) -> bool:
    if event.reason is Reason.SETTINGS_MISTAKE:
        # The settings at its arrival could not route it, so it has been waiting for the current ones.
        return False
    return (
        inbox.now - (event.updated_at if event.run_action else edge_links.arrived_at(inbox, event))
        > _TOO_OLD_SECONDS
    )


def _apply(inbox: Inbox, event: Event, line_event: LineEvent, decided: Assignment) -> Event | None:
    """Returns the event, unless it needs no turn."""
    if decided.ignored:
        transitions.complete(inbox, event, decided.ignored, agent=decided.agent)
        return None
    assert decided.agent and decided.snapshot
    if decided.tries_redelivered_token:
        event = tokens.allow_redelivered(inbox, event, line_event)
    if decided.may_be_edited:
        message_ids.add_received(inbox, event, line_event)
    if decided.uses_armed_call:
        armed_calls.disarm(inbox, event)
    if decided.arms_call:
        armed_calls.arm(inbox, event, decided.agent)
    event, snapshot = (
        transitions.set_lane(inbox, event, decided.lane),
        snapshots.store(inbox, decided.snapshot),
    )
    return transitions.assign(inbox, event, agent=decided.agent, called=decided.called, snapshot=snapshot)


def _guess_lane(inbox: Inbox, event: Event, line_event: LineEvent) -> Event:
    """For an event that has no employee. If it looks like a decision, it must not block its chat."""
    return transitions.set_lane(inbox, event, assignment.lane_of(intent.of(line_event)))
