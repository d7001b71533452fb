"""Inside the claim's transaction: decide what becomes of an event that is next in line."""

from functools import partial

from ingress.config.accounts import Account
from ingress.config.calls import Names, has_at
from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.delivery.sending import send
from ingress.inbox import claims, events, marks, merging, runs, tokens
from ingress.inbox.answers import Answer
from ingress.inbox.events import Event
from ingress.inbox.payloads import Payload
from ingress.inbox.retention import DAY
from ingress.inbox.states import CHANGED
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import texts
from ingress.platform import clock
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import ChatText
from ingress.routing import intent, waiting
from ingress.routing.intent import Intent
from ingress.routing.snapshot import CallLost, Changed, Paused, revalidate
from workers import attachments, commands, decision_lane, forwarding, limits, turn
from workers.job import Job, Slot, Work, deliver

_CALL_LOST = ChatText("That AI employee can no longer take your message. Please send it again.")
_UNPAIRED = ChatText("Please pair first: ask the operator for a code, then send /pair CODE.")
_GROUP_NOTICE_SECONDS = 600
# As many as one batch can close.
_SWEEP = 499


def admit(
    inbox: Inbox, view: View, lease: int, event: Event, payload: Payload | None, answer: Answer | None
) -> Work | None:
    """Claim, settle or put off the event. Returns what is left to do outside the transaction."""
    # A saved answer is checked as a delivery, since its turn has run; an operator's resend as a new run too.
    if not answer or (event.run_action == "resend" and not answer.tries):
        try:
            grant = revalidate(view, inbox, event)
        except Unreadable as error:
            waiting.back_off(inbox, event, error, "revalidation_unavailable")
            return None
        except Paused:
            waiting.for_employee(inbox, event)
            return None
        except Changed as change:
            events.move(inbox, event, "quarantined", CHANGED)
            if not marks.throttle(inbox, DAY, "snapshot_changed", event.chat):
                _quarantine_the_rest(inbox, view, event)
            if isinstance(change, CallLost) and payload:
                return partial(
                    _say_call_lost, view=view, account=change.account, event=event, payload=payload
                )
            return None
    if answer:
        return partial(deliver, event=claims.take(inbox, event, "dispatching", lease), answer=answer)
    if payload is None:
        events.move(inbox, event, "quarantined", "payload_retention_expired")
    elif payload.event.unsent and all(part.unsent for part in payload.merged):
        events.move(inbox, event, "closed", "unsent")
    else:
        return _admit(inbox, lease, Job(event, payload, grant))
    return None


def _quarantine_the_rest(inbox: Inbox, view: View, head: Event) -> None:
    """An operator has closed one and met the next, and should not need an approval for each that is left."""
    for event in claims.unstarted_behind(inbox, head, _SWEEP):
        try:
            revalidate(view, inbox, event)
        except (CallLost, Paused, Unreadable):
            # Dealt with when its turn comes.
            continue
        except Changed:
            events.move(inbox, event, "quarantined", CHANGED)


def _admit(inbox: Inbox, lease: int, job: Job) -> Work | None:
    event, payload, (view, _, _, employee, paired) = job.event, job.payload, job.grant
    wanted, forwarded = _intent(job), employee.is_forwarded
    command = wanted.name if wanted.kind == "command" and (wanted.name == "pair" or not forwarded) else None
    if event.lane == "decision":
        return decision_lane.apply(inbox, job, wanted)
    if not paired and command not in ("pair", "whoami"):
        events.move(inbox, event, "completed", "pairing_required")
        speaker = f"{event.chat}:{event.sender}"
        if event.one_to_one or marks.throttle(inbox, _GROUP_NOTICE_SECONDS, "told_to_pair", speaker):
            return partial(job.reply_notice, text=job.say(_UNPAIRED))
        return None
    if not forwarded and wanted.kind in ("sticker", "nothing"):
        events.move(inbox, event, "completed", "nothing_to_answer")
        return job.reply_notice
    if not forwarded and decision_lane.is_halted(inbox, event.chat):
        events.move(inbox, event, "failed_before_dispatch", "conversation_halted")
        return None
    late = inbox.now >= event.deadline and (payload.reply_token or not forwarded)
    if late and view.config.channel_ingress.line_late_reply == "fail":
        reason = "redelivered_reply_token_not_used" if payload.event.redelivered else "late_reply_expired"
        events.move(inbox, event, "failed_before_dispatch", reason)
        return None
    if command:
        job.event = claims.take(inbox, event, "claimed", lease)
        return partial(commands.run, job=job, name=command, argument=wanted.argument)
    if refusal := limits.refusal(inbox, job):
        events.move(inbox, event, "failed_before_dispatch", refusal.reason)
        return partial(job.reply_notice, text=job.say(refusal.notice))
    return _dispatch(inbox, lease, job, wanted)


def _dispatch(inbox: Inbox, lease: int, job: Job, wanted: Intent) -> Work:
    event, payload, employee = job.event, job.payload, job.grant.employee
    columns: dict[str, object] = {}
    if employee.settings.runtime.safe_to_repeat or event.repeats:
        left = runs.MAX_REPEATS if event.repeats is None else event.repeats
        columns["repeats"] = left if employee.settings.runtime.safe_to_repeat else None
    if employee.is_forwarded:
        if payload.reply_token:
            columns.update(
                token_digest=tokens.token_digest(event.credential, payload.reply_token), replied=False
            )
        job.event = claims.take(inbox, event, "dispatching", lease, **columns)
        return partial(forwarding.run, job=job)
    if wanted.kind == "media":
        job.event = claims.take(inbox, event, "claimed", lease, **columns)
        return partial(attachments.run, job=job)
    if event.one_to_one and not event.run_action and not event.called and intent.is_plain(payload.event):
        job.payload, columns["deadline"] = merging.merge(inbox, event, payload, intent.is_plain)
    job.event = claims.take(inbox, event, "dispatching", lease, **columns)
    return partial(turn.run, job=job, text=wanted.text)


def _intent(job: Job) -> Intent:
    """With a leading @ call taken off: what follows it may be a command, or nothing."""
    spoken = next(part for part in job.payload.parts if not part.unsent)
    wanted = intent.of(spoken)
    if job.event.called and wanted.kind == "text" and has_at(wanted.text):
        employee, text = job.grant.employee, wanted.text.strip()
        call = next(Names({employee.id: employee.names}).calls(text), None)
        if call and call.start == 0:
            if not (rest := text[call.end :].strip()):
                return Intent("command", text, "arm")
            after = intent.of_text(rest)
            return (
                after if after.kind == "command" else Intent("text", rest.lstrip(",，:：、").strip() or rest)
            )
    return wanted


async def _say_call_lost(slot: Slot, view: View, account: Account, event: Event, payload: Payload) -> None:
    # The one message that goes out under a changed snapshot. It says nothing of the employee's.
    if clock.now() < event.deadline:
        await run_in_thread(
            send,
            view.client(account),
            payload.reply_token,
            {"messages": texts(_CALL_LOST(view.language))},
            None,
        )
