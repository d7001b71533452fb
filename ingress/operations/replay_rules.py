"""Whether the current settings let a kept event run again, and who gets it.

The rules are those of a release.
"""

from typing import NamedTuple

from ingress.config.employee import Employee
from ingress.config.settings import View
from ingress.inbox import edge_links
from ingress.inbox.events import Event
from ingress.inbox.payloads import Payload
from ingress.inbox.snapshots import Snapshot
from ingress.inbox.storage.connection import Inbox
from ingress.operations import outlook
from ingress.platform.translations import OperatorText
from ingress.routing import intent

# Why a replay skips an event, by the code that its report has.
SKIPPED = {
    "sender_not_admitted": OperatorText("today's access rules do not admit the sender"),
    "another_channel": OperatorText("its account is no longer in config.toml"),
    "another_host": OperatorText("another host serves its account"),
    "no_employee": OperatorText("no employee takes its messages"),
    "command": OperatorText("it is a chat command or a decision"),
    "no_answer_due": OperatorText("it needs no answer"),
    "late_reply_refused": OperatorText('line_late_reply is "fail", so no answer could be sent'),
    "conversation_halted": OperatorText("the conversation is halted"),
    "budget_exceeded": OperatorText("the employee has used up its budget"),
    "merged_messages": OperatorText("it holds merged messages, and would now go to a bot"),
    "changed": OperatorText("it has changed since the replay was asked for"),
    "payload_gone": OperatorText("the message is no longer kept"),
}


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
    # A standby would hand the event to the edge, which knows it as finished, and so lose its only copy.
    if edge_links.stands_by(inbox, credential):
        return "another_host"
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
