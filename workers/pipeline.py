"""What happens to an admitted event, in order: run, save, send, record.

Admission, the step before these, is in admission.py. It runs in the claim's transaction.
"""

from functools import partial

from ingress.delivery.sender import Sender
from ingress.inbox import attempts, recovery
from ingress.inbox.events import Stale
from ingress.platform import log
from ingress.platform.digests import short
from workers import (
    attachments,
    commands,
    edge_check,
    forwarding,
    handover,
    progress,
    transcript,
    turn,
    welcome,
)
from workers.jobs import (
    AttachmentJob,
    CallLostNotice,
    ClaimedJob,
    CommandJob,
    ForwardJob,
    FromStaffJob,
    Job,
    Notice,
    RunResult,
    SavedAnswerJob,
    TurnJob,
    WithStaffJob,
)
from workers.slots import Slot


async def handle(slot: Slot, job: Job) -> None:
    process = slot.process
    try:
        match job:
            case Notice():
                if job.refused and transcript.is_enabled(job.refused):
                    await transcript.record_request(slot, job.refused)
                await process.notices.reply(job.event, job.token, job.messages, otherwise=job.otherwise)
            case CallLostNotice():
                await process.notices.say_call_lost(job.event, job.token, job.account)
            case _:
                await _attempt(slot, job)
    except Stale:
        await attachments.erase_if_forgotten(slot, job)
        log.info("lease_lost", ingress_id=short(job.event.id))
    except Exception as error:
        log.failure("job_failed", error, ingress_id=short(job.event.id))
        await slot.finish(partial(recovery.record_fault, seq=job.event.seq, lease=process.entry.lease))
    finally:
        slot.close()


async def _attempt(slot: Slot, job: ClaimedJob) -> None:
    # Run. This is the only step that cannot be repeated after a crash.
    # With an edge, PostgreSQL must first confirm that this host still serves the account.
    answer, outcome = await edge_check.refusal(slot, job) or await _run(slot, job)

    if answer:
        slot.start_sending()
        sender = Sender(slot.process.writer, slot.process.settings, job.event, answer)
        # Save. After this commit, a crash leaves only the sending to be done again.
        await sender.save()
        # Send.
        sent = await sender.send()
        outcome = sent._replace(detail=outcome.detail or sent.detail)

    # Record.
    if slot.progress_notices:
        outcome = outcome._replace(progress=await progress.tally(slot.progress_notices))
    if isinstance(job, ForwardJob):
        await forwarding.record(slot, job, outcome)
        await welcome.after_forwarding(slot, job)
    else:
        await slot.finish(partial(attempts.record, event=job.event, outcome=outcome))


async def _run(slot: Slot, job: ClaimedJob) -> RunResult:
    match job:
        case TurnJob():
            return await turn.run(slot, job, job.text)
        case AttachmentJob() | WithStaffJob():
            return await attachments.run(slot, job)
        case CommandJob():
            return await commands.run(slot, job)
        case FromStaffJob():
            return await handover.send_from_staff(slot, job)
        case ForwardJob():
            await transcript.record_request(slot, job)
            return await forwarding.run(slot, job)
        case SavedAnswerJob():
            return RunResult(job.answer)
