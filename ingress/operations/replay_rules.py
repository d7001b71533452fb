"""Whether the current settings let a kept event run again, and who gets it.

The rules are those of a release.
"""

from typing import NamedTuple

from ingress.config.employee import Employee
from ingress.config.settings import View
from ingress.inbox.events import Event
from ingress.inbox.payloads import Payload
from ingress.inbox.snapshots import Snapshot
from ingress.inbox.storage.connection import Inbox
from ingress.operations import outlook
from ingress.routing import intent


class Allowed(NamedTuple):
    credential: str
    employee: Employee
    called: bool
    snapshot: Snapshot


def decide(view: View, inbox: Inbox, event: Event, payload: Payload) -> Allowed | str:
    """A string is the code of the cause for skipping the event. Raises Unreadable."""
    try:
        credential, assigned = outlook.release(view, inbox, event, payload)
    except outlook.CannotRelease as objection:
        return objection.code
    if not (assigned.agent and assigned.snapshot and (employee := view.employee(assigned.agent))):
        return "no_employee"
    kind = intent.of(payload.event).kind
    if assigned.lane != "ordinary" or assigned.arms_call or (kind == "command" and not employee.is_forwarded):
        return "command"
    if employee.is_forwarded:
        # A bot takes one event at a time, so it would not see the messages that were merged into this one.
        if payload.merged:
            return "merged_messages"
    elif kind == "nothing":
        return "no_answer_due"
    elif view.config.channel_ingress.line_late_reply == "fail":
        return "late_reply_refused"
    elif reason := outlook.turn_refusal(view, inbox, event, payload, employee.id):
        return reason.value
    return Allowed(credential, employee, assigned.called, assigned.snapshot)
