"""Admission, the step before pipeline.py: decide what becomes of an event that is next in line.

It runs inside the claim's transaction. The event is either claimed, ended or left to wait.
"""

from attrs import evolve

from ingress.config import messages
from ingress.config.calls import Names, has_at
from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.inbox import (
    alert_queue,
    attempts,
    claims,
    edge_links,
    halts,
    handovers,
    holds,
    merging,
    outages,
    runs,
    throttles,
    tokens,
    transitions,
)
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import FROM_STAFF
from ingress.routing import intent
from ingress.routing.intent import Intent
from ingress.routing.snapshot import CallLost, Changed, Paused, revalidate
from workers import account_holds, backoff, bursts, decision_lane, limits, transcript
from workers.jobs import (
    AttachmentJob,
    CallLostNotice,
    CommandJob,
    ForwardJob,
    FromStaffJob,
    Job,
    Request,
    SavedAnswerJob,
    TurnJob,
    WithStaffJob,
)

_GROUP_NOTICE_SECONDS = 600
# With the head of the chat, this makes as many events as an operator can close in one batch.
_QUARANTINE_AT_ONCE = 499


def admit(inbox: Inbox, view: View, lease: int, seq: int) -> Job | None:
    """Returns the work that is left to do after the commit, if there is any."""
    event, payload, answer = claims.load(inbox, seq)
    if edge_links.set_aside(inbox, event):
        return None
    if hold := account_holds.hold_for(inbox, view, event):
        transitions.hold(inbox, event, hold)
        return None
    if answer and handovers.withholds(inbox, event, answer):
        transitions.complete(inbox, event, Reason.WITH_STAFF)
        return None
    if answer and event.reason is Reason.EMPLOYEE_PAUSED and _is_still_paused(inbox, view, event):
        _hold_for_employee(inbox, event)
        return None
    # The snapshot of a saved answer is checked when it is sent. An operator's resend is also checked here.
    if answer and (event.run_action != "resend" or answer.tries):
        return SavedAnswerJob(attempts.begin(inbox, event, Status.DISPATCHING, lease), answer)
    try:
        grant = revalidate(view, inbox, event)
    except Unreadable as error:
        backoff.after_unreadable(inbox, event, error, Reason.REVALIDATION_UNAVAILABLE)
        return None
    except Paused:
        _hold_for_employee(inbox, event)
        return None
    except Changed as change:
        return _quarantine(inbox, view, event, payload, change)

    if answer:
        return SavedAnswerJob(attempts.begin(inbox, event, Status.DISPATCHING, lease), answer)
    if payload is None:
        transitions.quarantine(inbox, event, Reason.PAYLOAD_RETENTION_EXPIRED)
    elif all(part.unsent for part in payload.parts):
        transitions.close_unsent(inbox, event)
    else:
        return _admit_request(inbox, lease, Request(event, payload, grant))
    return None


def _is_still_paused(inbox: Inbox, view: View, event: Event) -> bool:
    try:
        revalidate(view, inbox, event)
    except (Changed, Unreadable) as error:
        return isinstance(error, Paused)
    return False


def _hold_for_employee(inbox: Inbox, event: Event) -> None:
    alert_queue.add(inbox, alert_queue.WAITING, Reason.EMPLOYEE_PAUSED, event.seq)
    transitions.hold(inbox, event, holds.place(inbox, "employee", event.agent or "", "paused"))


def _quarantine(
    inbox: Inbox, view: View, event: Event, payload: Payload | None, change: Changed
) -> Job | None:
    transitions.quarantine(inbox, event, Reason.AUTHORIZATION_CHANGED, change.detail)
    # The first time, only this event is parked, so that undoing the edit saves those behind it. If it
    # happens again in the same chat, all are parked at once, and the operator can handle them in one batch.
    if not throttles.allow(inbox, DAY, "snapshot_changed", event.chat):
        for later in claims.unstarted_behind(inbox, event, _QUARANTINE_AT_ONCE):
            try:
                revalidate(view, inbox, later)
            except (CallLost, Paused, Unreadable):
                # These are handled when the event is next in line.
                continue
            except Changed as also:
                transitions.quarantine(inbox, later, Reason.AUTHORIZATION_CHANGED, also.detail)
    if isinstance(change, CallLost) and payload:
        return CallLostNotice(event, payload.reply_token, change.account)
    return None


def _admit_request(inbox: Inbox, lease: int, request: Request) -> Job | None:
    """The checks are in order: the first that applies decides what becomes of the event."""
    event, payload, grant = request.event, request.payload, request.grant
    wanted = _intent(request)
    command = _our_command(request, wanted)

    if event.lane == "decision":
        return decision_lane.apply(inbox, request, wanted)
    if event.kind == FROM_STAFF:
        return FromStaffJob(_claim(inbox, lease, event), payload, grant)
    if _must_pair_first(request, command):
        return _ask_to_pair(inbox, request)
    if _is_for_staff(inbox, request, command):
        return WithStaffJob(_claim(inbox, lease, event), payload, grant)
    if _needs_no_answer(request, wanted, command):
        transitions.complete(inbox, event, Reason.NOTHING_TO_ANSWER)
        return request.notice()
    if reason := _halted(inbox, request) or _too_late(inbox, request):
        transitions.refuse(inbox, event, reason)
        return None
    if command:
        return CommandJob(_claim(inbox, lease, event), payload, grant, command, wanted.argument)
    if outage := outages.holding(inbox, event, grant.employee.id):
        transitions.hold(inbox, event, outage)
        return None
    if refusal := limits.refusal(inbox, request):
        transitions.refuse(inbox, event, refusal.reason)
        return evolve(request.notice(request.say(refusal.notice)), refused=request)
    return _claim_turn(inbox, lease, request, wanted)


def _our_command(request: Request, wanted: Intent) -> str | None:
    """An existing bot handles its own commands, except /pair, which a sender needs in order to reach it."""
    if wanted.kind != "command":
        return None
    is_pairing = wanted.name == "pair" and request.grant.access.require_pairing
    return wanted.name if is_pairing or not request.grant.employee.is_forwarded else None


def _must_pair_first(request: Request, command: str | None) -> bool:
    return not request.grant.paired and command not in ("pair", "whoami", "welcome")


def _ask_to_pair(inbox: Inbox, request: Request) -> Job | None:
    event = request.event
    transitions.complete(inbox, event, Reason.PAIRING_REQUIRED)
    speaker = f"{event.chat}:{event.sender}"
    tell = event.one_to_one or throttles.allow(inbox, _GROUP_NOTICE_SECONDS, "told_to_pair", speaker)
    return request.notice(request.say(messages.PAIRING_REQUIRED)) if tell else None


def _is_for_staff(inbox: Inbox, request: Request, command: str | None) -> bool:
    return bool(
        not command and handovers.get(inbox, request.event.chat) and transcript.is_from_customer(request)
    )


def _needs_no_answer(request: Request, wanted: Intent, command: str | None) -> bool:
    if command:
        # A command such as /new belongs to the moment at which it was sent, so it is never replayed.
        return request.event.run_action == "replay"
    return (
        wanted.kind in ("sticker", "nothing")
        and not request.grant.employee.is_forwarded
        and not bursts.is_sticker_for_model(request, request.payload.event)
    )


def _halted(inbox: Inbox, request: Request) -> Reason | None:
    is_halted = not request.grant.employee.is_forwarded and halts.is_halted(inbox, request.event.chat)
    return Reason.CONVERSATION_HALTED if is_halted else None


def _too_late(inbox: Inbox, request: Request) -> Reason | None:
    event, payload, grant = request.event, request.payload, request.grant
    if inbox.now < event.deadline or grant.view.config.channel_ingress.line_late_reply != "fail":
        return None
    # An event without a reply token, such as an unfollow, is never too late for a bot. Nor is a replay.
    if grant.employee.is_forwarded and (not payload.reply_token or event.run_action == "replay"):
        return None
    return Reason.REDELIVERED_REPLY_TOKEN_NOT_USED if payload.event.redelivered else Reason.LATE_REPLY_EXPIRED


def _claim(inbox: Inbox, lease: int, event: Event) -> Event:
    return attempts.begin(inbox, event, Status.CLAIMED, lease)


def _claim_turn(inbox: Inbox, lease: int, request: Request, wanted: Intent) -> Job | None:
    event, payload, grant = request.event, request.payload, request.grant
    repeats = None
    if grant.employee.settings.runtime.safe_to_repeat:
        repeats = runs.MAX_REPEATS if event.repeats is None else event.repeats

    if grant.employee.is_forwarded:
        event = tokens.expect_reply(inbox, event, payload.reply_token)
        return ForwardJob(
            attempts.begin(inbox, event, Status.DISPATCHING, lease, repeats=repeats), payload, grant
        )
    if (burst := bursts.followers(inbox, request)) is not None:
        if until := bursts.wait_until(inbox, request, burst):
            transitions.delay(inbox, event, until)
            return None
        event, payload = merging.merge(inbox, event, payload, burst)
    if any(part.kind in intent.MEDIA for part in payload.parts):
        claimed = attempts.begin(inbox, event, Status.CLAIMED, lease, repeats=repeats)
        return AttachmentJob(claimed, payload, grant, wanted.text)
    # An ordinary text message ends here.
    return TurnJob(
        attempts.begin(inbox, event, Status.DISPATCHING, lease, repeats=repeats), payload, grant, wanted.text
    )


def _intent(request: Request) -> Intent:
    """What the message asks for, without a leading @ call. After the call may come a command, or nothing."""
    if intent.is_welcomed(request.payload.event, request.grant.employee):
        return Intent("command", name="welcome")
    wanted = intent.of(next(part for part in request.payload.parts if not part.unsent))
    if not (request.event.called and wanted.kind == "text" and has_at(wanted.text)):
        return wanted
    employee, text = request.grant.employee, wanted.text.strip()
    call = next(Names({employee.id: employee.names}).calls(text), None)
    if not call or call.start != 0:
        return wanted
    if not (rest := text[call.end :].strip()):
        return Intent("command", text, "arm")
    after = intent.of_text(rest)
    return after if after.kind == "command" else Intent("text", rest.lstrip(",，:：、").strip() or rest)
