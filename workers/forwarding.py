"""The run and record steps for an existing bot. The bot sends its own answer, perhaps through our proxy."""

import asyncio
from functools import partial

from ingress.inbox import alert_queue, answers, attempts, bots, events, kept, recovery
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.line import outgoing_webhook
from ingress.line.messages import texts
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from workers import failures, runtime_watch, turn
from workers.jobs import ForwardJob, RunResult
from workers.running_turn import RunningTurn
from workers.runtimes.base import CANNOT_CONNECT, RuntimeUnavailable, TurnFailed
from workers.slots import Slot

# A bot that answers 200 first may still reply through us, which withdraws the alert.
_LATE_ALERT_DELAY_SECONDS = 10
_POLL_SECONDS = 0.02
_PROBE_SECONDS = 5


async def run(slot: Slot, job: ForwardJob) -> RunResult:
    event, inbox = job.event, slot.process.inbox
    webhook = outgoing_webhook.build(
        job.grant.employee.settings.runtime.url,
        await _secret(slot, job),
        event.account,
        job.payload.event,
        redelivery=bots.was_sent(inbox, event),
    )
    too_late = _is_too_late(inbox, job)
    try:
        await runtime_watch.wait_for_first_of_burst(slot.process, job)
        await RunningTurn(slot, job).run("", webhook=webhook)
    except (RuntimeUnavailable, TurnFailed) as error:
        outcome = await failures.outcome(slot.process, job, error)
        # Many bots answer 500 when LINE refuses their reply. The lateness is then the cause to report, and a
        # repeat would only do the bot's other work again.
        answered_500 = slot.bot_response is not None and slot.bot_response.status == 500
        if too_late and (turn.is_final(outcome) or (answered_500 and outcome.reason is Reason.TURN_FAILED)):
            outcome = Outcome(Status.UNDELIVERED, Reason.FORWARDED_LATE, outcome.detail)
        return RunResult(outcome=outcome)
    if not too_late:
        return RunResult(outcome=Outcome(Status.COMPLETED, delivered_via="forwarded"))
    # The event is kept, so that it can be sent again. An operator who has done that knows that it is late.
    status = Status.UNDELIVERED if event.run_action in (None, "repeat") else Status.COMPLETED
    return RunResult(outcome=Outcome(status, Reason.FORWARDED_LATE, delivered_via="forwarded_late"))


async def _secret(slot: Slot, job: ForwardJob) -> str:
    """While a channel has two secrets, an empty envelope shows which one the bot verifies with."""
    secrets = job.channel_secrets(slot.process.inbox)
    if len(secrets) == 1:
        return secrets[0]
    # Imported here to save memory, since it is needed only while a secret is being replaced.
    from workers.runtimes import probe

    channel, read_secret = probe.Channel(job.event.account, secrets), slot.process.settings.secret
    return await run_in_thread(
        probe.accepted_secret, job.grant.employee, read_secret, channel, _PROBE_SECONDS
    )


def _is_too_late(inbox: Inbox, job: ForwardJob) -> bool:
    """Whether the reply token has expired, for a bot that has no other way to answer."""
    expired = bool(job.payload.reply_token) and clock.now() >= job.event.deadline
    return expired and not bots.replies(inbox, job.event.agent).come_through_us


async def record(slot: Slot, job: ForwardJob, outcome: Outcome) -> None:
    """If the bot has replied through us, the delivery of that reply counts, and not `outcome`."""
    process, event = slot.process, job.event
    if slot.bot_response and job.grant.view.intake.keep_payloads:
        # It is not waited for, so that it shares the commit below.
        spawn(
            process.writer.submit_with_retry(
                partial(kept.put_response, seq=event.seq, response=slot.bot_response)
            )
        )
    give_up_at = clock.steady() + attempts.LEASE_SECONDS
    while isinstance(recorded := await slot.finish(partial(_record, event=event, outcome=outcome)), Answer):
        if not recorded.lease or recorded.lease not in process.registry.leases or clock.steady() > give_up_at:
            await slot.finish(partial(_take_over_reply, event=event))
            return
        await asyncio.sleep(_POLL_SECONDS)
    if recorded is outcome and turn.is_final(outcome) and job.payload.event.type in ("message", "postback"):
        # This is only ever a Reply. If the bot has used the token, it fails, and the user has had an answer.
        await process.notices.reply(event, job.payload.reply_token, texts(turn.apology(job, outcome)))


def _record(inbox: Inbox, event: Event, outcome: Outcome) -> Outcome | Answer:
    """Returns the outcome that was recorded, or the bot's reply if the proxy is still sending it."""
    if reply := answers.get(inbox, event.seq):
        events.require_current(inbox, event)
        if not (delivery := attempts.reply_outcome(reply)):
            return reply
        attempts.record(inbox, event, delivery)
        return delivery
    if outcome.delivered_via:
        bots.note_no_reply(inbox, event)
    elif not (outcome.detail or "").startswith(CANNOT_CONNECT):
        bots.note_sent(inbox, event)
    # The bot may still reply, and an unsend must then be able to find that reply.
    recorded = attempts.record(inbox, event, outcome, keep_message_id=True)
    if (recorded.status, recorded.reason) == (Status.UNDELIVERED, Reason.FORWARDED_LATE):
        alert_queue.withdraw(inbox, event.seq, Reason.FORWARDED_LATE)
        alert_queue.add(
            inbox,
            "channel_ingress_forwarded_late",
            Reason.FORWARDED_LATE,
            event.seq,
            delay=_LATE_ALERT_DELAY_SECONDS,
        )
    return outcome


def _take_over_reply(inbox: Inbox, event: Event) -> None:
    """The process that was sending the bot's reply has died or is stuck, so a worker has to finish that."""
    attempts.record(inbox, event, recovery.interrupted(inbox, event, Reason.WORKER_LOST))
