"""A photo, video, recording or file: fetch it while the event is only claimed, then run its turn."""

from functools import partial

from ingress.config import messages
from ingress.config.employee import Employee
from ingress.conversations import attachments
from ingress.conversations.attachments import MAX_BYTES, NotFetched
from ingress.delivery.revalidation import Withheld, retry_while_unreadable
from ingress.inbox import attempts, events, holds, throttles
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line.tokens import TokenRefused
from ingress.line.webhook import string, table
from ingress.platform import disk, transport
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import ChatText
from workers import backoff, turn
from workers.jobs import AttachmentJob, RunResult
from workers.runtimes.base import Attachment
from workers.slots import Slot

# About five minutes, for LINE to transcode a video or to come back.
_TRIES = 11

_SENT = ChatText("(The user sent an attachment: {what})")
_NOTICES = {
    Reason.ATTACHMENT_UNREADABLE: messages.ATTACHMENT_UNREADABLE,
    Reason.ATTACHMENT_TOO_LARGE: messages.ATTACHMENT_TOO_LARGE,
    Reason.ATTACHMENT_UNAVAILABLE: messages.ATTACHMENT_UNAVAILABLE,
}


async def run(slot: Slot, job: AttachmentJob) -> RunResult:
    try:
        return await _run(slot, job)
    except Stale:
        # An unsend during the download found no file to erase yet.
        if (now := events.get(slot.process.inbox, job.event.seq)) and now.status is Status.CLOSED:
            await run_in_thread(
                attachments.erase, job.grant.view.home, now.chat, {job.payload.event.message_id}
            )
        raise


async def _run(slot: Slot, job: AttachmentJob) -> RunResult:
    message, employee = job.payload.event.message, job.grant.employee
    what, attachment = string(message, "fileName") or job.event.kind, None
    if string(provider := table(message, "contentProvider"), "type") == "external":
        # Somebody else's address: our token must never go there.
        what = f"{what} {string(provider, 'originalContentUrl')}"
    elif not _can_read(employee, job.event.kind):
        return await _decline(slot, job, Reason.ATTACHMENT_UNREADABLE, None)
    else:
        try:
            attachment = await run_in_thread(_fetch, job)
        except TokenRefused:
            await slot.process.writer.submit_with_retry(
                partial(holds.place, kind="token", name=job.grant.account.name, cause="token_refused")
            )
            return RunResult(outcome=Outcome(Status.READY, Reason.CHANNEL_TOKEN_UNUSABLE))
        except NotFetched as error:
            if error.passing and job.event.failures < _TRIES:
                outcome = Outcome(
                    Status.READY,
                    Reason.ATTACHMENT_NOT_READY,
                    str(error),
                    retry_in=backoff.exponential(job.event),
                )
                return RunResult(outcome=outcome)
            return await _decline(slot, job, error.reason, str(error))
    try:
        # The claim's check is as old as the download. If it no longer holds, the next claim says why.
        await retry_while_unreadable(partial(slot.process.notices.client, job.event))
    except Withheld as withheld:
        return RunResult(outcome=Outcome(Status.READY, None, withheld.reason))
    job.event = await slot.process.writer.submit_with_retry(partial(attempts.dispatch, claimed=job.event))
    return await turn.run(slot, job, _SENT(job.grant.wording.language, what=what), attachment)


def _can_read(employee: Employee, kind: str) -> bool:
    provider = employee.settings.runtime.provider
    if provider == "claude":
        return kind in ("image", "file")
    return provider == "command" or (
        provider == "openai_compat" and kind == "image" and employee.settings.model.vision
    )


def _fetch(job: AttachmentJob) -> Attachment:
    line_event, (view, account, _, employee, _) = job.payload.event, job.grant
    if disk.nearly_full(view.home.root):
        raise NotFetched("the disk is nearly full")
    try:
        return Attachment(
            *attachments.fetch(view.client(account), line_event, employee.folder, job.event.chat)
        )
    except TokenRefused:
        raise
    except (transport.NotSent, transport.Interrupted) as error:
        raise NotFetched(f"LINE's data host: {error}", passing=True) from None
    except OSError as error:
        raise NotFetched(f"not saved: {error.strerror}") from None


async def _decline(slot: Slot, job: AttachmentJob, reason: Reason, detail: str | None) -> RunResult:
    photo_set = string(table(job.payload.event.message, "imageSet"), "id")

    def save(inbox: Inbox) -> tuple[Event, Answer | None] | None:
        if photo_set and not throttles.allow(inbox, DAY, reason, f"{job.event.chat}:{photo_set}"):
            return None
        return job.dispatch_with_answer(inbox, job.say(_NOTICES[reason], megabytes=MAX_BYTES >> 20))

    answer = None
    if saved := await slot.process.writer.submit_with_retry(save):
        job.event, answer = saved
    return RunResult(answer, Outcome(Status.COMPLETED, reason, detail))
