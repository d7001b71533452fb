"""What becomes of a voice note: its transcript, another try, or an alert."""

from functools import partial

from ingress.conversations import attachments
from ingress.conversations.attachments import NotFetched
from ingress.inbox import throttles
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.platform import clock, log
from ingress.platform.digests import short
from ingress.platform.threads import run_in_thread
from workers.incoming import Fetched
from workers.jobs import Request
from workers.runtimes.base import Attachment
from workers.slots import Slot
from workers.transcription import NotTranscribed, transcribe

# Long enough for a server to restart. The customer's later messages wait meanwhile, so it is no longer.
_PATIENCE_SECONDS = 120
# These take a few seconds. They are for a note that is old already, or whose answer must not be late.
_QUICK_TRIES = 3
# The last try must come before an attachment's own tries run out.
_MAX_TRIES = 10
_ALERT_SECONDS = 3600


async def hear(slot: Slot, job: Request, attachment: Attachment) -> Fetched:
    """Raises NotFetched if the turn should wait for the transcript, or cannot do without it."""
    employee = job.grant.employee
    audio = await run_in_thread(attachments.read, employee.folder, job.event.chat, attachment.path.name)
    try:
        server, cause = employee.settings.transcription, "no speech was heard"
        if text := await run_in_thread(
            transcribe, slot.process.settings, server, audio, attachment.media_type
        ):
            return Fetched(attachment, text)
    except NotTranscribed as error:
        cause = str(error)
        log.warning("not_transcribed", ingress_id=short(job.event.id), agent=employee.id, cause=cause)
        if error.passing and _may_wait(job):
            raise NotFetched(f"transcription: {cause}", Reason.ATTACHMENT_UNREADABLE, passing=True) from None
        await slot.process.writer.submit_with_retry(partial(_alert, employee_id=employee.id, cause=cause))
    if employee.is_model:
        raise NotFetched(f"transcription: {cause}", Reason.ATTACHMENT_UNREADABLE)
    # A program still has the recording.
    return Fetched(attachment, problem="it could not be transcribed")


def _may_wait(job: Request) -> bool:
    event, may_be_late = job.event, job.grant.view.config.channel_ingress.line_late_reply != "fail"
    is_recent = clock.now() < event.received_at + _PATIENCE_SECONDS
    return event.failures < (_MAX_TRIES if may_be_late and is_recent else _QUICK_TRIES)


def _alert(inbox: Inbox, employee_id: str, cause: str) -> None:
    if throttles.allow(inbox, _ALERT_SECONDS, "not_transcribed", f"{employee_id}:{cause}"):
        kind = "channel_ingress_transcription"
        alerts.report(inbox, kind, "not_transcribed", count=1, agent=employee_id, detail=cause)
