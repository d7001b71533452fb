"""From a claimed event to its receipt: run the turn, then deliver its answer or deal with its failure."""

import random
from contextlib import suppress
from functools import partial

from ingress.conversations import delivered_files
from ingress.inbox import answers, claims, downloads, runs
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import ChatText
from ingress.routing import intent
from workers.controls import RunningTurn, TurnInterrupted
from workers.job import Job, Slot, settle
from workers.runtimes.base import Attachment, RuntimeUnavailable, TurnFailed

MAX_BACKOFF_SECONDS = 60

_MERGED = ChatText(
    "The user sent {count} messages before getting an answer. Answer each of them, in one reply"
)
FAILURE_NOTICES = {
    "turn_failed": ChatText("Sorry, something went wrong. Please send that again."),
    "turn_interrupted": ChatText("Sorry, that was interrupted. Please send it again."),
}


async def run(slot: Slot, job: Job, text: str, attachment: Attachment | None = None) -> None:
    event, sender, running = job.event, slot.process.sender, RunningTurn(slot, job)
    try:
        said = await running.run(_numbered(job) if job.payload.merged else text, attachment)
    except RuntimeUnavailable as error:
        await slot.finish(partial(claims.give_back, event=event, outcome=unavailable(event, error)))
        return
    except TurnFailed as error:
        failure = failed(error)
        if may_repeat(event, error):
            failure = failure._replace(progress=await running.progress_tally())
            await slot.finish(partial(runs.repeat, event=event, failure=failure))
            return
        notice = job.answer(job.say(FAILURE_NOTICES[failure.reason or ""]), verdict=failure.reason)
        outcome = (await sender.deliver(event, notice))._replace(detail=failure.detail)
    else:
        if delivered_files.MARK in said:
            said = await _offer_files(slot, job, said)
        if said.strip():
            slot.turn_over()
            outcome = await sender.deliver(event, job.answer(said))
        else:
            await job.reply_notice(slot)
            outcome = Outcome("completed", "empty_answer")
    progress = await running.progress_tally()
    await settle(slot, event, outcome._replace(progress=progress) if progress else outcome)


def backoff(event: Event) -> float:
    """Jittered, so that a crowd that was turned away together does not come back together."""
    return min(MAX_BACKOFF_SECONDS, 1 << min(event.failures, 10)) * random.uniform(0.5, 1)


def unavailable(event: Event, error: RuntimeUnavailable) -> Outcome:
    return Outcome(
        "ready", "runtime_unavailable", str(error), retry_in=max(backoff(event), error.retry_after or 0)
    )


def failed(error: TurnFailed) -> Outcome:
    reason = "turn_interrupted" if isinstance(error, TurnInterrupted) else "turn_failed"
    return Outcome("undelivered", reason, str(error))


def may_repeat(event: Event, error: TurnFailed) -> bool:
    return bool(event.repeats) and (not isinstance(error, TurnInterrupted) or error.repeatable)


def _numbered(job: Job) -> str:
    said = [intent.of(part).text for part in job.payload.parts if not part.unsent]
    if len(said) == 1:
        return said[0]
    return "\n".join([job.say(_MERGED, count=len(said)), *(f"{n}. {text}" for n, text in enumerate(said, 1))])


async def _offer_files(slot: Slot, job: Job, said: str) -> str:
    said, found = delivered_files.extract(said, job.grant.employee.folder, job.grant.view.language)

    def record(inbox: Inbox) -> None:
        # A worker that has lost the event must not publish its files.
        answers.hold(inbox, job.event)
        for path, size in found.items():
            downloads.add(inbox, job.event, path, size)

    # If the event is lost, sending finds that out too, and keeps the answer for an operator to resend.
    with suppress(Stale):
        await slot.process.writer.submit_with_retry(record)
    return said
