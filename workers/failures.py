"""What becomes of an event whose turn gave no answer: it waits, it runs again, or it fails alone."""

from functools import partial

from ingress.inbox import outages
from ingress.inbox.attempts import Outcome
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.operations import runtime_health
from ingress.process import Process
from workers import backoff, runtime_watch
from workers.jobs import Request
from workers.running_turn import TurnInterrupted
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

# While the runtime is up, a turn without side effects is tried again this many times: for about ten seconds.
_RETRIES = 4
# An overloaded model may take the small probe and nothing else. A turn that timed out is slow and paid for.
_RETRIES_BY_CAUSE = {Cause.OVERLOADED: 7, Cause.NOT_RESPONDING: 1}
# An event that is running each time its runtime goes down may be what brings it down.
_OUTAGES_PER_EVENT = 6


async def outcome(process: Process, request: Request, error: RuntimeUnavailable | TurnFailed) -> Outcome:
    event = request.event
    if isinstance(error, TurnInterrupted):
        repeat = bool(event.repeats) and error.repeatable
        return Outcome(Status.UNDELIVERED, Reason.TURN_INTERRUPTED, str(error), repeat=repeat)
    if error.cause is None:
        if isinstance(error, TurnFailed) and error.refused and await _refuses_everything(process, request):
            return _in_outage(request, error, failures=event.failures)
        return _failed(request, error)
    if outages.current(process.inbox, request.grant.employee.id):
        return _in_outage(request, error, failures=event.failures)
    if await runtime_watch.probe(process, request):
        may_have_run = isinstance(error, TurnFailed) and not error.refused
        return _in_outage(request, error, failures=event.failures + may_have_run)
    return await _while_up(process, request, error, error.cause)


async def _refuses_everything(process: Process, request: Request) -> bool:
    """A model's server may give the same 400 for a bad event as for a mistake in its own settings."""
    employee = request.grant.employee
    if employee.settings.runtime.provider != "openai_compat":
        return False
    outage = outages.current(process.inbox, employee.id) or await runtime_watch.probe(process, request)
    return outage is not None and outage.cause == Cause.REQUEST_REFUSED


def _in_outage(request: Request, error: RuntimeUnavailable | TurnFailed, failures: int) -> Outcome:
    """The event goes back in line, where the hold sets it aside, unless that needs a person's consent."""
    waiting = Outcome(Status.READY, Reason.RUNTIME_UNAVAILABLE, str(error), failures=failures)
    if isinstance(error, RuntimeUnavailable) or error.refused:
        return waiting._replace(turn_started=False)
    if failures > _OUTAGES_PER_EVENT:
        return Outcome(Status.UNDELIVERED, Reason.TURN_FAILED, str(error))
    if _is_harmless(request, error):
        return waiting._replace(turn_started=False)
    if request.event.repeats is not None:
        return waiting._replace(repeat=True, spends_repeat=False)
    return _failed(request, error)


async def _while_up(
    process: Process, request: Request, error: RuntimeUnavailable | TurnFailed, cause: Cause
) -> Outcome:
    """The probe has passed, so this was a short fault, or the event itself is the cause."""
    event, employee = request.event, request.grant.employee
    retry_in = backoff.exponential(event)
    if isinstance(error, RuntimeUnavailable):
        retry_in = max(retry_in, error.retry_after or 0)
        # Nothing has run, so waiting loses nothing. But a model that refuses only this event never takes it.
        may_wait = not (employee.is_model and cause is Cause.OVERLOADED)
    elif _is_harmless(request, error):
        may_wait = False
    else:
        return _failed(request, error)
    if not may_wait and event.failures >= _RETRIES_BY_CAUSE.get(cause, _RETRIES):
        return Outcome(Status.UNDELIVERED, Reason.TURN_FAILED, str(error))
    if event.failures >= _RETRIES:
        # The probe cannot see every cause, such as a sandbox that does not start.
        alert = partial(runtime_health.alert, employee_id=employee.id, problem=Problem(cause, str(error)))
        await process.writer.submit_with_retry(alert)
    return Outcome(
        Status.READY, Reason.RUNTIME_UNAVAILABLE, str(error), retry_in=retry_in, turn_started=False
    )


def _is_harmless(request: Request, error: TurnFailed) -> bool:
    return error.harmless or request.grant.employee.only_talks


def _failed(request: Request, error: Exception) -> Outcome:
    failed = Outcome(Status.UNDELIVERED, Reason.TURN_FAILED, str(error))
    if request.event.repeats:
        return failed._replace(repeat=True, retry_in=backoff.before_repeat(request.event))
    return failed
