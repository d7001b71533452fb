"""Photos, videos, recordings and files: fetch them while the event is only claimed, then run its turn."""

import asyncio
from functools import partial

from ingress.config import messages
from ingress.conversations import attachments
from ingress.conversations.attachments import MAX_BYTES, NotFetched
from ingress.delivery.revalidation import Withheld, retry_while_unreadable
from ingress.inbox import attempts, events, holds, payloads, people, throttles
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line.tokens import TokenRefused
from ingress.line.webhook import LineEvent, string, table
from ingress.platform import disk, transport
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import ChatText
from ingress.routing import intent
from workers import backoff, edge_check, handover, transcript, turn, voice_notes
from workers.incoming import Fetched
from workers.jobs import AttachmentJob, Job, Request, RunResult, WithStaffJob
from workers.runtimes.base import Attachment
from workers.slots import Slot

# These tries take about five minutes, in which LINE can transcode a video or recover from an outage.
_TRIES = 11

_SENT = ChatText("(The user sent an attachment: {what})")
_NOTICES = {
    Reason.ATTACHMENT_UNREADABLE: messages.ATTACHMENT_UNREADABLE,
    Reason.ATTACHMENT_TOO_LARGE: messages.ATTACHMENT_TOO_LARGE,
    Reason.ATTACHMENT_UNAVAILABLE: messages.ATTACHMENT_UNAVAILABLE,
}


async def run(slot: Slot, job: AttachmentJob | WithStaffJob) -> RunResult:
    try:
        if isinstance(job, WithStaffJob):
            return await handover.leave_to_staff(slot, job, await _for_the_record(slot, job))
        return await _run(slot, job)
    except Stale:
        # If the message was unsent during the download, its file did not exist yet and is erased now.
        if (now := events.get(slot.process.inbox, job.event.seq)) and now.status is Status.CLOSED:
            await run_in_thread(
                attachments.erase, job.grant.view.home, now.chat, {job.payload.event.message_id}
            )
        raise


async def _run(slot: Slot, job: AttachmentJob) -> RunResult:
    media = [part for part in job.payload.parts if part.kind in intent.MEDIA]
    results = await asyncio.gather(*(_try_to_get(slot, job, part) for part in media))
    if any(isinstance(result, TokenRefused) for result in results):
        await slot.process.writer.submit_with_retry(
            partial(holds.place, kind="token", name=job.grant.account.name, cause="token_refused")
        )
        return _back_in_line(Reason.CHANNEL_TOKEN_UNUSABLE)
    failures = [result for result in results if isinstance(result, NotFetched)]
    if passing := [failure for failure in failures if failure.passing and job.event.failures < _TRIES]:
        return _back_in_line(Reason.ATTACHMENT_NOT_READY, str(passing[0]), backoff.exponential(job.event))
    if len(failures) == sum(not part.unsent for part in job.payload.parts):
        if transcript.is_enabled(job):
            await transcript.record_request(slot, job, await _for_the_record(slot, job))
        return await _decline(slot, job, failures[0].reason, str(failures[0]) or None)
    try:
        # The settings may have changed during the download, so check them again. If the check fails, the next
        # claim records the reason.
        await retry_while_unreadable(partial(slot.process.notices.client, job.event))
    except Withheld as withheld:
        return _back_in_line(None, withheld.reason)

    def dispatch(inbox: Inbox) -> tuple[Event, Payload | None]:
        # Read again, since a merged message may have been unsent during the downloads.
        return attempts.dispatch(inbox, job.event), payloads.get(inbox, job.event.seq)

    job.event, payload = await slot.process.writer.submit_with_retry(dispatch)
    job.payload = payload or job.payload
    fetched = {
        part.message_id: result if isinstance(result, Fetched) else Fetched(problem="it could not be read")
        for part, result in zip(media, results, strict=True)
    }
    return await edge_check.refusal(slot, job) or await turn.run(
        slot, job, job.text or _describe(job), fetched
    )


def _back_in_line(reason: Reason | None, detail: str | None = None, retry_in: float = 0) -> RunResult:
    return RunResult(outcome=Outcome(Status.READY, reason, detail, retry_in=retry_in, turn_started=False))


async def _for_the_record(slot: Slot, job: Request) -> dict[str, Fetched]:
    """Try once to fetch each file for the transcript. Staff also see photos that the model cannot read."""
    fetched = {}
    for part in job.payload.parts:
        if part.kind in intent.MEDIA and transcript.is_kept(job):
            for_staff = part.kind == "image" and transcript.is_enabled(job)
            result = await _try_to_get(slot, job, part, for_staff)
            if isinstance(result, Fetched):
                fetched[part.message_id] = result
    return fetched


def _describe(job: AttachmentJob) -> str:
    """What a program reads in place of a text."""
    part = job.payload.event
    what = string(part.message, "fileName") or part.kind
    if _is_external(part):
        what += " " + string(part.message["contentProvider"], "originalContentUrl")
    return _SENT(job.grant.wording.language, what=what)


def _is_external(part: LineEvent) -> bool:
    return string(table(part.message, "contentProvider"), "type") == "external"


async def _try_to_get(
    slot: Slot, job: Request, part: LineEvent, for_staff: bool = False
) -> Fetched | NotFetched | TokenRefused:
    employee = job.grant.employee
    if _is_external(part):
        # The file is on another server, which must never be sent our channel token.
        return Fetched()
    if not (for_staff or employee.can_read(part.kind)):
        return NotFetched("", Reason.ATTACHMENT_UNREADABLE)
    try:
        attachment = await run_in_thread(_fetch, job, part)
        if part.kind == "audio" and employee.settings.transcription.url:
            return await voice_notes.hear(slot, job, attachment)
    except (NotFetched, TokenRefused) as error:
        return error
    except (transport.NotSent, transport.Interrupted) as error:
        return NotFetched(f"LINE's data host: {error}", passing=True)
    except OSError as error:
        return NotFetched(f"not saved: {error.strerror}")
    return Fetched(attachment)


def _fetch(job: Request, part: LineEvent) -> Attachment:
    view, account, _, employee, _ = job.grant
    if disk.nearly_full(view.home.root):
        raise NotFetched("the disk is nearly full")
    return Attachment(*attachments.fetch(view.client(account), part, employee.folder, job.event.chat))


async def _decline(slot: Slot, job: AttachmentJob, reason: Reason, detail: str | None) -> RunResult:
    photo_set = string(table(job.payload.event.message, "imageSet"), "id")

    def save(inbox: Inbox) -> tuple[Event, Answer | None] | None:
        if photo_set and not throttles.allow(inbox, DAY, reason, f"{job.event.chat}:{photo_set}"):
            return None
        return job.dispatch_with_answer(inbox, job.say(_NOTICES[reason], megabytes=MAX_BYTES >> 20), reason)

    answer = None
    if saved := await slot.process.writer.submit_with_retry(save):
        job.event, answer = saved
    return RunResult(answer, Outcome(Status.COMPLETED, reason, detail))


async def erase_if_forgotten(slot: Slot, job: Job) -> None:
    """Erase the files of a download that finished after its sender was forgotten."""
    if isinstance(job, Request) and people.is_forgotten(slot.process.inbox, job.event):
        message_ids = {part.message_id for part in job.payload.parts}
        await run_in_thread(attachments.erase, slot.process.home, job.event.chat, message_ids)
