"""A worker process: claims events for its free slots when it is woken, and keeps their leases."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from ingress.config.schema import Unreadable
from ingress.config.service import ChannelIngress
from ingress.config.settings import View
from ingress.config.watched import Unsettled
from ingress.inbox import claims, isolation, recovery
from ingress.inbox.events import Event, Stale
from ingress.inbox.states import Lane
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.inbox.storage.writer import Step
from ingress.platform import clock, log, sqlite
from ingress.platform.digests import short
from ingress.platform.tasks import spawn
from ingress.process import Process, ProcessContext
from ingress.routing import triage
from workers.admission import admit
from workers.job import Running, Work

T = TypeVar("T")

# After a drain has cancelled its turns, the time that a worker has to tell their users.
FAREWELL_SECONDS = 5
_TICK_SECONDS = 0.5
_SETTLE_PAUSE = 0.05
# When turns are quicker than a commit, three workers of one slot keep the write lock busy. More only
# take the processors' caches from each other, so they stand back.
_QUICK_SECONDS = 0.003
_ENOUGH_QUICK = 3
_STAND_BACK_SECONDS = 0.05
_DECISION_SLOTS = 64


class _Slot:
    def __init__(self, worker: "Worker", event: Event) -> None:
        self.worker = worker
        self.process = worker.process
        self.event = event
        self.began_at = clock.steady()
        self.turn: Running | None = None

    async def finish(self, step: Step[T]) -> T:
        self.worker.free(self)
        return await self.process.writer.submit_with_retry(step)

    def turn_over(self) -> None:
        self.worker.turn_over(self)

    @contextmanager
    def lent(self) -> Iterator[None]:
        self.worker.free(self)
        self.worker.open_cards += 1
        try:
            yield
        finally:
            self.worker.open_cards -= 1
            if self.turn:
                self.worker.busy.add(self)


class Worker:
    def __init__(self, process: Process, lane: Lane) -> None:
        self.process = process
        self.busy: set[_Slot] = set()
        self.sending: set[_Slot] = set()
        self.open_cards = 0
        self._lane = lane
        self._loop = asyncio.get_running_loop()
        self._slots: set[_Slot] = set()
        self._switches = ChannelIngress()
        self._claiming = self._look_again = self._rung = self._backlog = False
        self._stopped_at: float | None = None
        self._wakeup = asyncio.Event()

    async def run(self) -> None:
        self._loop.add_signal_handler(signal.SIGTERM, self._stop)
        spawn(self._answer_bell())
        self._claim_soon()
        renewed_at = clock.steady()
        while self._goes_on():
            self.process.entry.heartbeat()
            with suppress(Unreadable):
                view = self.process.settings.latest()
                self.process.entry["has_room"] = self._room(view) > 0
                # To have seen it: a file that is gone for a moment is then known to have been there.
                view.access  # noqa: B018
            for slot in self._slots:
                if slot.turn:
                    slot.turn.tick()
            if clock.steady() - renewed_at >= claims.RENEW_SECONDS:
                renewed_at = clock.steady()
                if self._slots:
                    spawn(self.process.writer.submit_with_retry(self._renew))
            timer = self._loop.call_later(_TICK_SECONDS, self._wakeup.set)
            await self._wakeup.wait()
            self._wakeup.clear()
            timer.cancel()

    def free(self, slot: _Slot) -> None:
        if slot in self.busy or slot in self.sending:
            self.busy.discard(slot)
            self.sending.discard(slot)
            self._claim_soon()

    def turn_over(self, slot: _Slot) -> None:
        if self._backlog:
            if clock.steady() - slot.began_at < _QUICK_SECONDS and self._switches.line_worker_slots == 1:
                self.process.entry["quick_at"] = clock.steady()
            self.free(slot)
            self.sending.add(slot)

    def _stop(self) -> None:
        self._stopped_at = self._stopped_at or clock.steady()
        self.process.entry["has_room"] = False
        self._wakeup.set()

    def _goes_on(self) -> bool:
        if self._stopped_at is not None:
            return self._draining(self._stopped_at)
        # Nobody waits for a retiring worker, so its turns take as long as their own timeouts allow.
        return not self.process.entry.retiring or bool(self._slots or self._claiming)

    def _only_cards_hold_the_stop(self) -> bool:
        """Whether every turn left in the service waits for a person, while another chat's message waits."""
        process = self.process
        process.entry["running_turns"] = len(self._slots) > self.open_cards
        if not self.open_cards or self._switches.line_paused or process.registry.total("running_turns"):
            return False
        with suppress(*sqlite.STORAGE_ERRORS):
            return claims.any_claimable(process.inbox, "ordinary")
        return False

    def _draining(self, since: float) -> bool:
        overdue = clock.steady() - since - self._switches.drain_seconds
        # After one tick, every worker has shown whether it is running a turn.
        only_cards = self._only_cards_hold_the_stop() and clock.steady() - since > _TICK_SECONDS
        if overdue >= 0 or only_cards:
            for slot in self._slots:
                if slot.turn:
                    slot.turn.interrupt("the service was stopped", repeatable=True)
        return bool(self._slots or self._claiming) and overdue < FAREWELL_SECONDS

    def _room(self, view: View) -> int:
        """How many events may be taken now."""
        self._switches = switches = view.config.channel_ingress
        if self._stopped_at or self.process.entry.retiring or not switches.line_enabled:
            return 0
        if self._lane == "decision":
            return _DECISION_SLOTS - len(self.busy)
        slots = 0 if switches.line_paused else switches.line_worker_slots
        # Only one answer on its way for each slot, so that a slow LINE still slows the turns.
        return slots - len(self.busy) - max(0, len(self.sending) - slots)

    async def _answer_bell(self) -> None:
        while True:
            await self.process.entry.wait_for_notification()
            self._rung = True
            self._claim_soon()

    def _claim_soon(self) -> None:
        self._look_again = True
        if self._claiming:
            return
        self._claiming = True
        if (
            self._backlog
            and not self._rung
            and self.process.registry.quick_before(self.process.entry) >= _ENOUGH_QUICK
        ):
            self._loop.call_later(_STAND_BACK_SECONDS, self._stand_forward)
        else:
            self.process.writer.submit(self._claim, last=True).add_done_callback(self._claimed)

    def _stand_forward(self) -> None:
        self._claiming = False
        self._claim_soon()

    def _claim(self, inbox: Inbox) -> list[tuple[Event, Work | None]] | None:
        """None if the settings are still settling."""
        self._look_again = False
        settings, entry = self.process.settings, self.process.entry
        if self._rung:
            self._rung = False
            triage.take_snapshots(inbox, settings)
        view, lease = settings.settled(inbox.now), entry.lease
        try:
            room = self._room(view)
        except Unreadable as error:
            return None if isinstance(error, Unsettled) else []
        found = claims.claimable(inbox, self._lane, room + 1) if room > 0 else []
        self._backlog = len(found) > room
        # Under the write lock, so that whoever commits the next event sees it.
        entry["has_room"] = len(found) < room
        inbox.wake(self._lane, self._backlog or room <= 0)

        def admit_one(seq: int) -> tuple[Event, Work | None]:
            event, payload, answer = claims.load(inbox, seq)
            return event, admit(inbox, view, lease, event, payload, answer)

        admitted = isolation.for_each(inbox, found[:room], admit_one)
        self._look_again |= len(admitted) < len(found[:room])
        return admitted

    def _claimed(self, claim: asyncio.Future[list[tuple[Event, Work | None]] | None]) -> None:
        self._claiming = False
        if error := claim.exception():
            # The scheduler rings again for as long as there is work.
            if not isinstance(error, Unavailable):
                log.failure("claim_failed", error)
                self.process.entry.note_stall()
        elif (admitted := claim.result()) is None:
            self._loop.call_later(_SETTLE_PAUSE, self._claim_soon)
        else:
            for event, work in admitted:
                if work:
                    self.busy.add(slot := _Slot(self, event))
                    self._slots.add(slot)
                    spawn(self._serve(slot, work))
                else:
                    # Settled on the spot, which may have let the next one of its chat through.
                    self._look_again = True
            if self._look_again:
                self._claim_soon()
        if self._stopped_at:
            self._wakeup.set()

    async def _serve(self, slot: _Slot, work: Work) -> None:
        event = slot.event
        try:
            await work(slot)
        except Stale:
            log.info("lease_lost", ingress_id=short(event.id))
        except Exception as error:
            log.failure("job_failed", error, ingress_id=short(event.id))
            await slot.finish(partial(recovery.give_up, seq=event.seq, lease=self.process.entry.lease))
        finally:
            self._slots.remove(slot)
            self.free(slot)
            if self._stopped_at:
                self._wakeup.set()

    def _renew(self, inbox: Inbox) -> None:
        claims.renew(inbox, self.process.entry.lease, [slot.event.seq for slot in self._slots])


async def work(context: ProcessContext, lane: Lane) -> None:
    await Worker(Process(context), lane).run()
