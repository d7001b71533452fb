"""A worker process: it runs the claim loop, watches its turns, renews their leases, and drains at a stop."""

import asyncio
from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.config.service import ChannelIngress
from ingress.inbox import attempts, claims
from ingress.inbox.lifecycle import Lane
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock, sqlite
from ingress.platform.tasks import spawn, stop_event
from ingress.process import Process, ProcessContext
from workers.claim_loop import ClaimLoop
from workers.slots import Slots

# After a drain has interrupted its turns, the time that a worker has left to tell their users.
FAREWELL_SECONDS = 5
_TICK_SECONDS = 0.5
_DRAIN_TICK_SECONDS = 0.02


class Worker:
    def __init__(self, process: Process, lane: Lane) -> None:
        self._process = process
        self._slots = Slots(process)
        self._claim_loop = ClaimLoop(self._slots, lane)
        self._switches = ChannelIngress()
        self._renewed_at = clock.steady()

    async def run(self) -> None:
        stop = stop_event()
        # One task serves every tick. A wait with a timeout would make and cancel one each time.
        stopping = [spawn(stop.wait())]
        spawn(self._claim_loop.run())
        # Nothing waits for a worker that a reload is replacing, so its turns may take as long as they need.
        while not stop.is_set() and (self._has_work or not self._process.entry.retiring):
            self._tick()
            await asyncio.wait(stopping, timeout=_TICK_SECONDS)
        await self._drain()

    @property
    def _has_work(self) -> bool:
        return bool(self._slots.jobs) or self._claim_loop.claiming

    def _tick(self) -> None:
        process = self._process
        process.entry.heartbeat()
        with suppress(Unreadable):
            view = process.settings.latest()
            self._switches = view.config.channel_ingress
            process.entry["has_room"] = self._claim_loop.room(self._switches) > 0
            # Read access.toml now. If an editor later removes it for a moment, that is then seen as an edit
            # in progress.
            view.access  # noqa: B018
        for turn in self._slots.turns():
            turn.tick()
        if clock.steady() - self._renewed_at >= attempts.RENEW_SECONDS:
            self._renewed_at = clock.steady()
            if self._slots.jobs:
                spawn(process.writer.submit_with_retry(self._renew_leases))

    def _renew_leases(self, inbox: Inbox) -> None:
        attempts.renew(inbox, self._process.entry.lease, [slot.seq for slot in self._slots.jobs])

    async def _drain(self) -> None:
        self._claim_loop.stopped, self._process.entry["has_room"] = True, False
        began_at = clock.steady()
        while (
            self._has_work
            and (waited := clock.steady() - began_at) < self._switches.drain_seconds + FAREWELL_SECONDS
        ):
            self._tick()
            # After one tick, every worker has shown whether it is running a turn.
            only_cards = self._only_cards_delay_the_stop() and waited > _TICK_SECONDS
            if only_cards or waited >= self._switches.drain_seconds:
                for turn in self._slots.turns():
                    turn.interrupt("the service was stopped", repeatable=True)
            await asyncio.sleep(_DRAIN_TICK_SECONDS)

    def _only_cards_delay_the_stop(self) -> bool:
        """Whether every turn left in the service waits for a person, while another chat's message waits."""
        process, open_cards = self._process, len(self._slots.waiting_for_user)
        process.entry["running_turns"] = len(self._slots.jobs) > open_cards
        if not open_cards or self._switches.line_paused or process.registry.total("running_turns"):
            return False
        with suppress(*sqlite.STORAGE_ERRORS):
            return claims.any_claimable(process.inbox, "ordinary")
        return False


async def work(context: ProcessContext, lane: Lane) -> None:
    await Worker(Process(context), lane).run()
