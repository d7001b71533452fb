"""The check with the edge that comes just before a turn or a command."""

from ingress.delivery import edge_fence
from ingress.inbox.attempts import Outcome
from ingress.inbox.lifecycle import Reason, Status
from workers.jobs import ClaimedJob, RunResult, SavedAnswerJob
from workers.slots import Slot

_NOT_STARTED = Outcome(Status.READY, Reason.EDGE_UNAVAILABLE, retry_in=1, turn_started=False)


async def refusal(slot: Slot, job: ClaimedJob) -> RunResult | None:
    """The result of a job that may not start now. A saved answer is checked when it is sent."""
    if isinstance(job, SavedAnswerJob) or await edge_fence.permits(slot.process.inbox, job.event):
        return None
    return RunResult(outcome=_NOT_STARTED)
