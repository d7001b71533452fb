"""The run step for an employee: run its turn, and make an answer or an outcome of how that ends."""

from collections.abc import Mapping
from contextlib import suppress

from ingress.config import messages
from ingress.conversations import delivered_files
from ingress.inbox import downloads, events, handovers
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.threads import run_in_thread
from ingress.routing import intent
from workers import failures, handover, incoming, outgoing, transcript
from workers.incoming import Fetched
from workers.jobs import Request, RunResult
from workers.running_turn import RunningTurn
from workers.runtimes.base import SEVERAL_MESSAGES, Incoming, RuntimeUnavailable, TurnFailed
from workers.slots import Slot


async def run(slot: Slot, request: Request, text: str, fetched: Mapping[str, Fetched] = {}) -> RunResult:
    # The echo runtime uses only the text. Others also get its context, such as the speaker and any files.
    is_echo = request.grant.employee.settings.runtime.provider == "echo"
    with_context = Incoming() if is_echo else await incoming.build(slot, request, text, fetched)
    try:
        said = await RunningTurn(slot, request).run(
            _numbered(request) if request.payload.merged else text, with_context
        )
    except (RuntimeUnavailable, TurnFailed) as error:
        return await _after_failure(slot, request, fetched, error)
    marked = outgoing.read(request, said)
    if marked.handover:
        # If the event is lost, the save step finds that out too, and keeps the answer.
        with suppress(Stale):
            await handover.begin_for_turn(slot, request)
    if handovers.silences(slot.process.inbox, request.event):
        return await handover.leave_to_staff(slot, request, fetched, "its answer was not sent")
    await transcript.record_turn(slot, request, fetched, said)
    if delivered_files.MARK in marked.text:
        marked = marked._replace(text=await _publish_files(slot, request, marked.text))
    answer = outgoing.answer(request, marked)
    if handovers.get(slot.process.inbox, request.event.chat):
        if not answer:
            return await handover.leave_to_staff(slot, request, fetched)
        answer = await handover.with_notice(slot, request, answer)
    if answer:
        return RunResult(answer)
    # The token is not needed for this event, so it can carry the chat's waiting answers.
    await slot.process.notices.reply(request.event, request.payload.reply_token, [])
    return RunResult(outcome=Outcome(Status.COMPLETED, Reason.EMPTY_ANSWER))


async def _after_failure(
    slot: Slot, request: Request, fetched: Mapping[str, Fetched], error: RuntimeUnavailable | TurnFailed
) -> RunResult:
    outcome = await failures.outcome(slot.process, request, error)
    if handovers.get(slot.process.inbox, request.event.chat):
        return await handover.leave_to_staff(slot, request, fetched, f"its turn ended early: {error}")
    if not is_final(outcome):
        return RunResult(outcome=outcome)
    await transcript.record_turn(slot, request, fetched, answer="")
    sorry = apology(request, outcome)
    return RunResult(request.answer(sorry, failure_reason=outcome.reason) if sorry else None, outcome)


def is_final(outcome: Outcome) -> bool:
    """Whether a turn has failed and will not be tried again, so that the user should be told."""
    return outcome.status is Status.UNDELIVERED and not outcome.repeat


def apology(request: Request, outcome: Outcome) -> str:
    return request.say(
        messages.TURN_INTERRUPTED if outcome.reason is Reason.TURN_INTERRUPTED else messages.TURN_FAILED
    )


def _numbered(request: Request) -> str:
    texts = [intent.of(part).text for part in request.payload.parts if not part.unsent]
    if len(texts) == 1:
        return texts[0]
    return "\n".join(
        [
            SEVERAL_MESSAGES(request.grant.wording.language, count=len(texts)),
            *(f"{n}. {text}" for n, text in enumerate(texts, 1)),
        ]
    )


async def _publish_files(slot: Slot, request: Request, said: str) -> str:
    """Offer the files that the answer names for download. Returns the answer with notices in their place."""
    folder = request.grant.employee.folder
    said, found = delivered_files.extract(said, folder, request.grant.wording)
    digests = {path: await run_in_thread(delivered_files.sha256_inside, folder, path) for path in found}

    def publish(inbox: Inbox) -> None:
        # A worker that has lost the event must not publish its files.
        events.require_current(inbox, request.event)
        for path, size in found.items():
            downloads.add(inbox, request.event, path, size, digests[path])

    # If the event is lost, the save step finds that out too, and keeps the answer for an operator to resend.
    if found:
        with suppress(Stale):
            await slot.process.writer.submit_with_retry(publish)
    return said
