"""What a worker does for a runtime's health: it probes when a turn fails or hangs, and reports a success."""

import asyncio
from functools import partial

from ingress.config.employee import Employee
from ingress.inbox import claims, outages
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from ingress.process import Process
from workers.jobs import Request
from workers.runtimes.base import CANNOT_CONNECT, RuntimeUnavailable

_PROBE_SECONDS = 5
# A runtime that has answered nothing for this long, while a turn waits for it, may be hanging.
SILENCE_SECONDS = 30
# A success this recent shows that the bot is up, so a busy bot's events never wait for each other.
_PROVEN_SECONDS = 0.1
# A gateway whose bot is stopped says so well within this time.
_FIRST_RESPONSE_SECONDS = 0.25
_POLL_SECONDS = 0.005

# By employee.
_probes: dict[str, asyncio.Task[Problem | None]] = {}
_succeeded_at: dict[str, float] = {}
_probed_at: dict[str, float] = {}


async def probe(process: Process, request: Request) -> Problem | None:
    """Find out whether the runtime is down, and if so hold its events. Concurrent turns share one probe."""
    employee_id = request.grant.employee.id
    if employee_id not in _probes:
        _probes[employee_id] = spawn(_probe(process, request))
    return await asyncio.shield(_probes[employee_id])


def probe_if_silent(process: Process, request: Request) -> None:
    """Call this while a turn is slow, so that a runtime that hangs is noticed long before the timeout."""
    employee = request.grant.employee
    heard_at = max(_succeeded_at.get(employee.id, 0), _probed_at.get(employee.id, 0))
    is_silent = (employee.is_model or employee.is_forwarded) and clock.steady() - heard_at > SILENCE_SECONDS
    if is_silent and not outages.current(process.inbox, employee.id):
        spawn(probe(process, request))


def note_success(process: Process, employee: Employee) -> None:
    _succeeded_at[employee.id] = clock.steady()
    # The counter is in shared memory, which spares each turn a query while every runtime is up.
    if process.registry.entries["scheduler"]["runtimes_held"] and outages.current(process.inbox, employee.id):
        spawn(process.writer.submit_with_retry(partial(outages.end, employee_id=employee.id)))


async def wait_for_first_of_burst(process: Process, request: Request) -> None:
    """Raises RuntimeUnavailable if an event that was forwarded just before this one finds the bot down.

    An event that gets a 502 cannot be sent again without consent. If a burst left all at once, a stopped bot
    would cost every event in it, and not only the first.
    """
    event, employee_id, inbox = request.event, request.grant.employee.id, process.inbox
    if event.repeats or clock.steady() - _succeeded_at.get(employee_id, 0) < _PROVEN_SECONDS:
        return
    first = claims.longest_running(inbox, employee_id)
    if first is None or first.seq == event.seq:
        return
    give_up_at = clock.steady() + min(first.updated_at - clock.now(), 0) + _FIRST_RESPONSE_SECONDS
    while clock.steady() < give_up_at and claims.longest_running(inbox, employee_id) == first:
        await asyncio.sleep(_POLL_SECONDS)
    if employee_id in _probes:
        await probe(process, request)
    # A hold that is older than this claim has let the event through as a trial.
    if (hold := outages.current(inbox, employee_id)) and hold.since >= event.updated_at:
        raise RuntimeUnavailable(f"{CANNOT_CONNECT}: {hold.detail}", cause=Cause.of(hold.cause))


async def _probe(process: Process, request: Request) -> Problem | None:
    employee = request.grant.employee
    began_at = _probed_at[employee.id] = clock.steady()
    try:
        problem = await run_in_thread(_send_probe, process, request, request.channel_secrets(process.inbox))
        usual_error = outages.usual_probe_error(process.inbox, employee.id)
        if problem is None and usual_error:
            # The runtime takes probes now, so the next one that fails counts again.
            forget = partial(outages.note_usual_probe_error, employee_id=employee.id, problem=None)
            await process.writer.submit_with_retry(forget)
        if problem is None or problem.detail == usual_error:
            return None
        if problem.cause is Cause.NOT_RESPONDING and _succeeded_at.get(employee.id, 0) > began_at:
            # It has answered a turn meanwhile, so it is only slow.
            return None
        begin = partial(outages.begin, employee_id=employee.id, problem=problem, failed=request.event)
        await process.writer.submit_with_retry(begin)
        # The scheduler counts the holds only four times a second, and a turn may succeed before that.
        process.registry.entries["scheduler"]["runtimes_held"] = 1
        return problem
    finally:
        del _probes[employee.id]


def _send_probe(process: Process, request: Request, secrets: tuple[str, ...]) -> Problem | None:
    # Imported here to save memory in workers whose runtime never fails.
    from workers.runtimes import probe

    employee = request.grant.employee
    channel = probe.Channel(request.event.account, secrets)
    seconds = min(_PROBE_SECONDS, employee.settings.runtime.timeout_seconds)
    return probe.problem(employee, process.settings.secret, channel, seconds)
