"""Handing an event to an existing bot, which may reply through us while it is handling it."""

import asyncio
from functools import partial

from ingress.inbox import alert_queue, answers, claims, events, runs
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock
from workers import turn
from workers.controls import RunningTurn
from workers.job import Job, Slot
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

# A bot that answers 200 first may yet reply through us, which withdraws the alert.
_LATE_ALERT_DELAY = 10
_POLL_SECONDS = 0.02


async def run(slot: Slot, job: Job) -> None:
    event, repeat = job.event, False
    late = bool(job.payload.reply_token) and clock.now() >= event.deadline
    try:
        await RunningTurn(slot, job).run("")
        outcome = Outcome(
            "completed", *(("forwarded_late", None, "forwarded_late") if late else (None, None, "forwarded"))
        )
    except RuntimeUnavailable as error:
        outcome = turn.unavailable(event, error)
    except TurnFailed as error:
        outcome, repeat = turn.failed(error), turn.may_repeat(event, error)
    conclude = partial(_conclude, event=event, outcome=outcome, repeat=repeat)
    # The bot's reply gets as long as it would under a lease of its own.
    give_up_at = clock.steady() + claims.LEASE_SECONDS
    while isinstance(result := await slot.finish(conclude), Answer):
        if (
            not result.lease
            or result.lease not in slot.process.registry.leases
            or clock.steady() > give_up_at
        ):
            await slot.finish(partial(_take_back, event=event))
            return
        await asyncio.sleep(_POLL_SECONDS)
    if result and outcome.status == "undelivered" and job.payload.event.type in ("message", "postback"):
        # By Reply only, which fails if the bot did use the token, and then the user has had an answer.
        await job.reply_notice(slot, job.say(turn.FAILURE_NOTICES[outcome.reason or ""]))


def _take_back(inbox: Inbox, event: Event) -> None:
    """The reply's sender has died or is stuck. The same token or retry key makes it safe to send again."""
    if (answer := answers.get(inbox, event.seq)) and answer.outcome:
        claims.settle(inbox, event, claims.relayed(answer))
    else:
        claims.settle(inbox, event, Outcome("ready", "delivery_interrupted"))


def _conclude(inbox: Inbox, event: Event, outcome: Outcome, repeat: bool) -> Answer | bool:
    """The bot's reply if it is still on its way; else whether the event ended as `outcome`."""
    if answer := answers.get(inbox, event.seq):
        answers.hold(inbox, event)
        if not answer.outcome:
            return answer
        claims.settle(inbox, event, claims.relayed(answer))
        return False
    if repeat:
        return not runs.repeat(inbox, event, outcome)
    settled = claims.settle(inbox, event, outcome)
    if settled.message_id != event.message_id:
        # The bot may still reply, and an unsend must be able to find that reply.
        events.amend(inbox, settled, message_id=event.message_id)
    if outcome.reason == "forwarded_late":
        alert_queue.add(
            inbox, "channel_ingress_forwarded_late", "forwarded_late", event.seq, delay=_LATE_ALERT_DELAY
        )
    return True
