"""The periodic task that watches the runtimes which are down, until each is back."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ingress.config.employee import Employee
from ingress.config.schema import Unreadable
from ingress.inbox import holds, outages
from ingress.inbox.holds import Hold
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.inbox.storage.connection import Unavailable
from ingress.operations import runtime_health
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from ingress.process import Process
from ingress.routing import channels
from ingress.routing.snapshot import Authority, Changed

_PROBE_TIMEOUT_SECONDS = 10
# An outage that may end by itself is reported only when it has lasted this long, in one piece or in several.
_REPORT_AFTER_SECONDS = 10
_NEEDS_OPERATOR_SECONDS = 2
_REMINDER_SECONDS = 3600
# A failure within this time after a recovery counts as part of the same outage.
_STABLE_SECONDS = 30
_MAX_RELAPSE_PAUSE_SECONDS = 4

# With these causes the runtime may work and fail only the probe, like a bot that reads events[0]. The number
# is the wait before the first trial, in which a real event is let through. If the runtime really is down, a
# bot's trial event cannot be sent again, so each wait is longer than the last.
_INCONCLUSIVE = {
    Cause.SERVER_ERROR: 15,
    Cause.NOT_FOUND: 15,
    Cause.KEY_REJECTED: 15,
    Cause.REQUEST_REFUSED: 15,
    Cause.NOT_RESPONDING: 60,
}
_OTHER_TRIAL_SECONDS = 600
_TRIAL_GROWTH = 3
_MAX_TRIAL_SECONDS = 3600


class Runtimes:
    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}

    async def __call__(self, process: Process) -> None:
        held = {hold.name: hold for hold in holds.in_force(process.inbox, "runtime")}
        process.entry["runtimes_held"] = len(held)
        for employee_id in held.keys() - self._watches.keys():
            self._watches[employee_id] = _Watch(process, employee_id)
        for employee_id, watch in list(self._watches.items()):
            # One employee's broken settings must not stop the others from being watched.
            with suppress(Unreadable):
                await watch.step(held.get(employee_id))
            if watch.is_over:
                del self._watches[employee_id]
        process.entry["runtimes_down"] = sum(
            self._watches[one].is_reported for one in held if one in self._watches
        )


class _Watch:
    """One employee's runtime, from its first failure until it has been stable for a while."""

    def __init__(self, process: Process, employee_id: str) -> None:
        self._process, self._id = process, employee_id
        self._hold: Hold | None = None
        self._employee: Employee | None = None
        self._probes: set[asyncio.Task[None]] = set()
        self._outages = self._trials = 0
        self._down_seconds = self._newest_result_from = 0.0
        self._seen_down_at = self._probed_at = self._trial_at = self._not_before = clock.steady()
        self._reported_at: dict[Cause, float] = {}
        self._trial_now = self._ended_by_probe = False

    @property
    def is_over(self) -> bool:
        return self._hold is None and clock.steady() - self._seen_down_at > _STABLE_SECONDS

    @property
    def is_reported(self) -> bool:
        return bool(self._reported_at)

    async def step(self, hold: Hold | None) -> None:
        earlier, self._hold, now = self._hold, hold, clock.steady()
        if hold is None:
            if earlier and not self._ended_by_probe:
                spawn(self._learn_usual_answer())
            return
        if earlier:
            self._down_seconds += now - self._seen_down_at
        self._seen_down_at = now
        if earlier is None or earlier.since != hold.since:
            self._begin()
        await self._report(hold)

        employee = self._process.settings.settled().employee(self._id)
        if employee is None or not employee.takes_messages:
            await self._end()
            return
        # A file is parsed again only when its content changes, so this is a new object only after an edit.
        edited, self._employee = self._employee not in (None, employee), employee
        if edited or now >= max(self._not_before, self._probed_at + self._probe_interval(hold)):
            self._probed_at = now
            self._probes.add(task := spawn(self._check(hold)))
            task.add_done_callback(self._probes.discard)
        await self._try_an_event(hold)

    def _begin(self) -> None:
        """Start watching an outage. Each time the runtime fails again, the first probe comes later."""
        self._outages, self._trials, self._ended_by_probe = self._outages + 1, 0, False
        self._probed_at = self._trial_at = self._newest_result_from = now = clock.steady()
        pause = min(0.25 * (self._outages - 1), _MAX_RELAPSE_PAUSE_SECONDS)
        self._not_before = now + max(pause, outages.seconds_to_wait(self._process.inbox, self._id))

    def _probe_interval(self, hold: Hold) -> float:
        newest, cause = outages.newest_waiting(self._process.inbox, hold), Cause.of(hold.cause)
        if not newest:
            return 5
        has_live_token = newest[0].deadline > clock.now()
        if cause in (Cause.KEY_REJECTED, Cause.NO_CREDIT):
            return 0.9 if has_live_token else 5
        # The next probe does not wait for one that hangs, because the runtime may be back for new requests.
        return 0.4 if has_live_token and not self._probes and cause is not Cause.RATE_LIMITED else 0.9

    async def _report(self, hold: Hold) -> None:
        cause, now = Cause.of(hold.cause), clock.steady()
        if self._down_seconds < (_NEEDS_OPERATOR_SECONDS if cause.needs_operator else _REPORT_AFTER_SECONDS):
            return
        if cause not in self._reported_at or now - self._reported_at[cause] > _REMINDER_SECONDS:
            problem = Problem(cause, hold.detail or "")
            await self._process.writer.submit(
                partial(runtime_health.alert, employee_id=self._id, problem=problem)
            )
            self._reported_at[cause] = now

    async def _try_an_event(self, hold: Hold) -> None:
        first_wait = _INCONCLUSIVE.get(Cause.of(hold.cause), _OTHER_TRIAL_SECONDS)
        wait = min(first_wait * _TRIAL_GROWTH**self._trials, _MAX_TRIAL_SECONDS)
        is_due = self._trial_now or clock.steady() - self._trial_at >= wait
        if is_due and outages.newest_waiting(self._process.inbox, hold):
            self._trials, self._trial_at, self._trial_now = self._trials + 1, clock.steady(), False
            await self._process.writer.submit(partial(outages.start_trial, hold=hold))

    async def _check(self, hold: Hold) -> None:
        began_at = clock.steady()
        with suppress(Unreadable, Unavailable):
            problem = await self._probe()
            current = outages.current(self._process.inbox, self._id)
            if current is None or current.since != hold.since:
                # The outage ended while this probe was under way. Its result says nothing about a later one.
                return
            if problem is None or problem.detail == outages.usual_probe_error(self._process.inbox, self._id):
                await self._end()
            elif self._hold and began_at > self._newest_result_from:
                # A probe that hung says nothing new if a later one has been answered.
                self._newest_result_from = began_at
                await self._note_problem(self._hold, problem)

    async def _note_problem(self, hold: Hold, problem: Problem) -> None:
        if problem.retry_after:
            self._not_before = clock.steady() + min(problem.retry_after, outages.MAX_RETRY_AFTER_SECONDS)
        if (problem.cause, problem.detail) == (hold.cause, hold.detail):
            return
        if hold.cause not in _INCONCLUSIVE and problem.cause is Cause.SERVER_ERROR and not self._trials:
            # The server now responds, although with an error. It may be back and reject only the probe.
            self._trial_now = True
        await self._process.writer.submit(partial(outages.restate, employee_id=self._id, problem=problem))

    async def _end(self) -> None:
        self._ended_by_probe, self._trial_now = True, False
        await self._process.writer.submit(partial(outages.end, employee_id=self._id))

    async def _learn_usual_answer(self) -> None:
        """A turn has succeeded.

        If the probe still fails, record that error so that it is ignored from now on.
        """
        with suppress(Unreadable, Unavailable):
            problem = await self._probe()
            if problem is None or (self._trials and problem.cause in _INCONCLUSIVE):
                await self._process.writer.submit(
                    partial(outages.note_usual_probe_error, employee_id=self._id, problem=problem)
                )

    async def _probe(self) -> Problem | None:
        settings, inbox = self._process.settings, self._process.inbox
        view = settings.settled()
        if (employee := view.employee(self._id)) is None:
            return None
        # A bot cannot be probed without an account. The hold then ends, and the next event tests the bot.
        channel = None
        if employee.is_forwarded and (event := outages.last_failed(inbox, self._id)):
            with suppress(Changed):
                account = Authority(view, inbox, event).account
                channel = (event.account, channels.secrets_of(view, inbox, account, event.account))
        return await run_in_thread(_send_probe, employee, settings.secret, channel)


def _send_probe(
    employee: Employee, secret: Callable[[str], str], channel: tuple[str, tuple[str, ...]] | None
) -> Problem | None:
    # Imported here, so that the scheduler stays small for as long as every runtime is up.
    from workers.runtimes import probe

    return probe.problem(
        employee, secret, probe.Channel(*channel) if channel else None, _PROBE_TIMEOUT_SECONDS
    )
