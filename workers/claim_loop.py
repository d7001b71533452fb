"""Claims events for a worker's free slots, and starts the pipeline for each."""

import asyncio
from functools import partial

from ingress.config.schema import Unreadable
from ingress.config.service import ChannelIngress
from ingress.config.watched import Unsettled
from ingress.inbox import isolation
from ingress.inbox.lifecycle import Lane
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.platform import log
from ingress.platform.tasks import spawn
from workers import admission, fairness, pipeline, snapshots
from workers.jobs import Job
from workers.slots import Slot, Slots

_DECISION_SLOTS = 64
_UNSETTLED_SECONDS = 0.05


class ClaimLoop:
    def __init__(self, slots: Slots, lane: Lane) -> None:
        self.stopped = False
        # True from asking for a claim until its jobs are in their slots.
        self.claiming = False
        self._slots, self._process, self._lane = slots, slots.process, lane

    async def run(self) -> None:
        spawn(self._listen())
        while True:
            self.claiming = True
            try:
                # Last in its transaction, so that it sees the chats which the other steps have unblocked.
                for job in await self._process.writer.submit(self._claim, last=True):
                    spawn(pipeline.handle(Slot(self._slots, job.event.seq), job))
            except Unavailable:
                # The writer has logged it, and the scheduler notifies us again for as long as there is work.
                pass
            except Exception as error:
                log.failure("claim_failed", error)
                self._process.entry.note_stall()
            self.claiming = False
            await self._slots.claim_wanted.wait()
            self._slots.claim_wanted.clear()

    def room(self, switches: ChannelIngress) -> int:
        """How many events may be claimed now."""
        if self.stopped or self._process.entry.retiring or not switches.line_enabled:
            return 0
        if self._lane == "decision":
            return self._slots.free(_DECISION_SLOTS)
        return 0 if switches.line_paused else self._slots.free(switches.line_worker_slots)

    async def _listen(self) -> None:
        while True:
            await self._process.entry.wait_for_notification()
            self._slots.claim_wanted.set()

    def _claim(self, inbox: Inbox) -> list[Job]:
        """The snapshot, claim and admit steps, in one transaction."""
        slots, settings, entry = self._slots, self._process.settings, self._process.entry
        slots.claim_wanted.clear()
        # Taking the snapshots here spares each event a commit of its own.
        snapshots.take(inbox, settings)
        view = settings.settled(inbox.now)
        try:
            room = max(0, self.room(view.config.channel_ingress))
        except Unreadable as error:
            if isinstance(error, Unsettled):
                asyncio.get_running_loop().call_later(_UNSETTLED_SECONDS, slots.claim_wanted.set)
            return []
        found = fairness.choose(inbox, view, self._lane, room + 1) if room else []
        slots.backlog = len(found) > room
        # This is set under the write lock, so whoever commits the next event sees the right value.
        entry["has_room"] = len(found) < room
        # Notify another worker only if this one leaves events behind.
        inbox.wake(self._lane, slots.backlog or not room)
        admitted = isolation.for_each(inbox, found[:room], partial(admission.admit, inbox, view, entry.lease))
        jobs = [job for job in admitted if job]
        if len(jobs) < len(found[:room]):
            # Some events ended in admission, which leaves room and may have unblocked their chats.
            slots.claim_wanted.set()
        return jobs
