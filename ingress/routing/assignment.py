"""Decides, for an event that has just been stored, who gets it and in which lane."""

from typing import NamedTuple

from ingress.config.calls import has_at
from ingress.config.employee import Employee
from ingress.config.settings import View
from ingress.inbox import armed_calls, decisions, halts, lookup, message_ids
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Lane, Reason
from ingress.inbox.snapshots import Snapshot
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import FROM_STAFF, LineEvent, string
from ingress.routing import intent
from ingress.routing.intent import Intent
from ingress.routing.snapshot import ROUTE, Authority, no_employee


class Assignment(NamedTuple):
    # The id of the employee. None if the sender is not let in.
    agent: str | None
    # If set, the event needs no turn, for this reason.
    ignored: Reason | None = None
    snapshot: Snapshot | None = None
    lane: Lane = "ordinary"
    # Whether the employee was chosen by an @ call, in this message or in an armed one.
    called: bool = False
    uses_armed_call: bool = False
    arms_call: bool = False
    tries_redelivered_token: bool = False
    # Whether an edit of this message may follow, and must then find it.
    may_be_edited: bool = False


def decide(view: View, inbox: Inbox, event: Event, line_event: LineEvent) -> Assignment:
    """Raises Changed if the event has no account or no employee, and Unreadable."""
    # A misspelt key may be one that routes the event, so nothing is decided until it is corrected.
    view.config  # noqa: B018
    authority, wanted = Authority(view, inbox, event), intent.of(line_event)
    # In a group, LINE may not say who tapped. A pickup is still allowed, because each waiting answer is
    # checked against its own snapshot.
    if not authority.access.allowed and not (wanted.kind == "pickup" and not event.sender):
        return Assignment(None, Reason.ACCESS_DENIED)
    if wanted.kind == "switch" and not authority.access.admin:
        wanted = Intent("text", wanted.text)

    called, call_is_alone = _called(authority, wanted, line_event)
    if wanted.kind == "edit" and not (called and called.is_model):
        called = None
    armed = None
    if event.run_action == "release":
        # An armed call is for a later message. A released event keeps its own call, if that is still allowed.
        called = called or (authority.router.reachable(event.agent or "") if event.called else None)
    elif wanted.kind in ("text", "media", "command"):
        armed = armed_calls.armed_for(inbox, event)
    employee = called or (authority.router.reachable(armed) if armed else authority.router.default())
    if employee is None and armed:
        # No snapshot can match this one, so a worker quarantines the event and tells the sender.
        return Assignment(armed, snapshot={ROUTE: None}, called=True, uses_armed_call=True)
    if employee is None:
        raise no_employee(authority, inbox, event)

    is_called = bool(called or armed)
    # LINE offers editing only in groups. A program would take an edit for a new message, so it gets none.
    may_be_edited = employee.is_model and (
        line_event.is_edit or (event.kind == "text" and not event.one_to_one)
    )
    last_written = message_ids.last_written(inbox, event) if may_be_edited else None
    # Edits may arrive in any order, even before their message.
    is_outdated = last_written is not None and last_written > (line_event.timestamp or event.received_at)
    if (is_outdated and not event.run_action) or (wanted.kind == "edit" and not employee.is_model):
        wanted = Intent("nothing")
    is_chatter = (
        not is_called and last_written is None and _is_group_chatter(inbox, event, line_event, wanted)
    )
    is_wanted = employee.is_forwarded or event.kind == FROM_STAFF
    if wanted.kind == "nothing" and not (is_wanted or intent.is_welcomed(line_event, employee)):
        return Assignment(employee.id, Reason.NOTHING_TO_ANSWER)
    if is_chatter and authority.access.mention_only:
        return Assignment(employee.id, Reason.NOT_MENTIONED)
    for_bot = employee.is_forwarded and not _concerns_another_turn(inbox, event, line_event, wanted, employee)
    return Assignment(
        employee.id,
        snapshot=authority.snapshot(employee, is_chatter=is_chatter),
        lane=lane_of(wanted, for_bot=for_bot),
        called=is_called,
        uses_armed_call=bool(armed),
        arms_call=call_is_alone and wanted.kind == "text" and bool(event.sender),
        may_be_edited=may_be_edited,
        # Otherwise such a token is never tried, since the first delivery may have used it.
        tries_redelivered_token=line_event.redelivered
        and (employee.is_forwarded or view.config.channel_ingress.line_late_reply == "button"),
    )


def lane_of(wanted: Intent, *, for_bot: bool = False) -> Lane:
    """A bot gets every event in its chat's order, except a tap on our own pickup button."""
    urgent = ("pickup",) if for_bot else ("pickup", "decision", "switch")
    return "decision" if wanted.kind in urgent else "ordinary"


def _called(authority: Authority, wanted: Intent, line_event: LineEvent) -> tuple[Employee | None, bool]:
    """The employee that the text calls, and whether the call is all that the text says."""
    text = string(line_event.message, "text")
    if wanted.kind in ("text", "edit") and has_at(text):
        for call in authority.view.roster.names.calls(text, line_event.mentions):
            for employee in filter(None, map(authority.router.reachable, call.employee_ids)):
                return employee, not (text[: call.start] + text[call.end :]).strip()
    return None, False


def _is_group_chatter(inbox: Inbox, event: Event, line_event: LineEvent, wanted: Intent) -> bool:
    """Whether it is a message in a group that is no command, and neither mentions nor quotes the account."""
    return (
        not event.one_to_one
        and (line_event.type == "message" or wanted.kind == "edit")
        and wanted.kind not in ("command", "decision", "switch")
        and not any(mention.get("isSelf") is True for mention in line_event.mentions)
        and not message_ids.quoted_answer(inbox, event.chat, line_event)
    )


def _concerns_another_turn(
    inbox: Inbox, event: Event, line_event: LineEvent, wanted: Intent, bot: Employee
) -> bool:
    """Whether a decision or a switch, in a chat that belongs to a bot, is meant for another employee."""
    if wanted.kind == "decision":
        # Only our own cards have this postback data.
        return line_event.type == "postback" or decisions.exists(inbox, wanted.request_id)
    if wanted.kind != "switch":
        return False
    if wanted.name == "resume":
        return halts.is_halted(inbox, event.chat)
    return lookup.any_in_line_for_another(inbox, event.chat, bot.id)
