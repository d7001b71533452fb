"""A photo, video, recording or file: fetch it while the event is only claimed, then run its turn."""

from functools import partial

from ingress.config.employee import Employee
from ingress.conversations import attachments
from ingress.conversations.attachments import MAX_BYTES, NotFetched
from ingress.delivery.revalidation import Withheld, retry_while_unreadable
from ingress.inbox import events, marks
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import string, table
from ingress.platform import disk, transport
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import ChatText
from workers import turn
from workers.job import Job, Slot, settle
from workers.runtimes.base import Attachment

# About five minutes, for LINE to transcode a video or to come back.
_TRIES = 11

_SENT = ChatText("(The user sent an attachment: {what})")
_NOTICES = {
    "attachment_unreadable": ChatText("I cannot read that kind of message. Please write it as text."),
    "attachment_too_large": ChatText(
        "That is over {megabytes} MB, which is more than I can take.", megabytes=MAX_BYTES >> 20
    ),
    "attachment_unavailable": ChatText("I could not get that attachment. Please send it again."),
}


async def run(slot: Slot, job: Job) -> None:
    try:
        await _run(slot, job)
    except Stale:
        # An unsend during the download found no file to erase yet.
        if (now := events.get(slot.process.inbox, job.event.seq)) and now.status == "closed":
            await run_in_thread(
                attachments.erase, job.grant.view.home, now.chat, {job.payload.event.message_id}
            )
        raise


async def _run(slot: Slot, job: Job) -> None:
    message, employee = job.payload.event.message, job.grant.employee
    what, attachment = string(message, "fileName") or job.event.kind, None
    if string(provider := table(message, "contentProvider"), "type") == "external":
        # Somebody else's address: our token must never go there.
        what = f"{what} {string(provider, 'originalContentUrl')}"
    elif not _can_read(employee, job.event.kind):
        await _decline(slot, job, "attachment_unreadable", None)
        return
    else:
        try:
            attachment = await run_in_thread(_fetch, job)
        except NotFetched as error:
            if error.passing and job.event.failures < _TRIES:
                outcome = Outcome(
                    "ready", "attachment_not_ready", str(error), retry_in=turn.backoff(job.event)
                )
                await settle(slot, job.event, outcome)
            else:
                await _decline(slot, job, error.reason, str(error))
            return
    try:
        # The claim's check is as old as the download. If it no longer holds, the next claim says why.
        await retry_while_unreadable(partial(slot.process.notices.client, job.event))
    except Withheld as withheld:
        await settle(slot, job.event, Outcome("ready", None, withheld.reason))
        return
    job.event = await slot.process.writer.submit_with_retry(
        partial(events.move, event=job.event, status="dispatching")
    )
    await turn.run(slot, job, job.say(_SENT, what=what), attachment)


def _can_read(employee: Employee, kind: str) -> bool:
    provider = employee.settings.runtime.provider
    if provider == "claude":
        return kind in ("image", "file")
    return provider == "command" or (
        provider == "openai_compat" and kind == "image" and employee.settings.model.vision
    )


def _fetch(job: Job) -> Attachment:
    line_event, (view, account, _, employee, _) = job.payload.event, job.grant
    if disk.nearly_full(view.home.root):
        raise NotFetched("the disk is nearly full")
    try:
        return Attachment(
            *attachments.fetch(view.client(account), line_event, employee.folder, job.event.chat)
        )
    except (transport.NotSent, transport.Interrupted) as error:
        raise NotFetched(f"LINE's data host: {error}", passing=True) from None
    except OSError as error:
        raise NotFetched(f"not saved: {error.strerror}") from None


async def _decline(slot: Slot, job: Job, reason: str, detail: str | None) -> None:
    photo_set = string(table(job.payload.event.message, "imageSet"), "id")

    def save(inbox: Inbox) -> tuple[Event, Answer] | None:
        if photo_set and not marks.throttle(inbox, DAY, reason, f"{job.event.chat}:{photo_set}"):
            return None
        return job.save_answer(inbox, job.say(_NOTICES[reason]))

    event, outcome = job.event, Outcome("completed")
    if saved := await slot.process.writer.submit_with_retry(save):
        event, outcome = saved[0], await slot.process.sender.deliver(*saved)
    await settle(
        slot, event, outcome._replace(reason=outcome.reason or reason, detail=outcome.detail or detail)
    )
