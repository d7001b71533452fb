"""What would become of a parked event if it went back in line now. Nothing here changes anything.

It asks the questions that admission will ask, so that an operator is never offered an action that would only
park the event again. Every function raises Unreadable if the settings that it needs cannot be read.
"""

from typing import NamedTuple

from ingress.config.settings import View
from ingress.inbox import halts, usage
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.operations import changed_settings
from ingress.routing import assignment, channels, intent
from ingress.routing.assignment import Assignment
from ingress.routing.snapshot import Authority, Changed, Paused, revalidate


class Release(NamedTuple):
    """What an event gets in the place of its own credential and snapshot."""

    credential: str
    assignment: Assignment


class CannotRelease(Exception):
    def __init__(self, code: str) -> None:
        self.code = code


def changes(view: View, inbox: Inbox, event: Event, payload: Payload | None) -> list[str] | None:
    """The settings that differ from the snapshot, or None. A snapshot of schema 1 gives no names."""
    try:
        if event.snapshot:
            revalidate(view, inbox, event)
        elif payload:
            assignment.decide(view, inbox, event, payload.event)
    except Paused:
        # The event would wait for its employee, like every other message of that employee.
        return None
    except Changed as change:
        return changed_settings.names_in(change.detail)
    return None


def release(view: View, inbox: Inbox, event: Event, payload: Payload) -> Release:
    """Who gets the event under today's settings. Raises CannotRelease."""
    account = channels.current_account(view, inbox, event)
    if account is None or channels.token_fault(inbox, account, event.account) == "token_of_another_channel":
        raise CannotRelease("another_channel")
    event = event._replace(credential=account.credential, run_action="release")
    try:
        decided = assignment.decide(view, inbox, event, payload.event)
    except Changed:
        raise CannotRelease("no_employee") from None
    if decided.ignored is Reason.ACCESS_DENIED or not Authority(view, inbox, event).paired:
        raise CannotRelease("sender_not_admitted")
    if decided.ignored:
        raise CannotRelease("no_answer_due")
    return Release(account.credential, decided)


def turn_refusal(
    view: View, inbox: Inbox, event: Event, payload: Payload, agent: str | None
) -> Reason | None:
    """Why that employee would refuse the event a turn. Without `agent`, the event has no snapshot yet."""
    agent = agent or assignment.decide(view, inbox, event, payload.event).agent
    employee = view.employee(agent) if agent else None
    if employee is None or employee.is_forwarded or event.lane == "decision":
        return None
    if halts.is_halted(inbox, event.chat):
        return Reason.CONVERSATION_HALTED
    costs = employee.is_model and intent.of(payload.event).kind != "command"
    if (
        costs
        and employee.settings.budget.hard_stop
        and usage.is_over_budget(inbox, employee, view.config.general.zone)
    ):
        return Reason.BUDGET_EXCEEDED
    return None
