"""A slot is a worker's capacity for one turn. `line_worker_slots` says how many each worker has."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from ingress.delivery.notices import Result
from ingress.inbox.kept import BotResponse
from ingress.inbox.storage.writer import Step
from ingress.process import Process

T = TypeVar("T")


class Turn(Protocol):
    """What the worker needs of a RunningTurn."""

    def tick(self) -> None: ...

    def interrupt(self, detail: str, *, repeatable: bool) -> None: ...


class Slots:
    """All the jobs of one worker, and how much of its capacity they use."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.jobs: set[Slot] = set()
        self.running: set[Slot] = set()
        self.sending: set[Slot] = set()
        self.waiting_for_user: set[Slot] = set()
        # Whether the last claim left events behind for lack of room.
        self.backlog = False
        # Set when a slot becomes free, and when another process has found work for this one.
        self.claim_wanted = asyncio.Event()

    def free(self, capacity: int) -> int:
        # Besides its turn, a slot may have one answer on its way. More than that holds back new turns, so
        # that unsent answers cannot pile up while LINE is slow.
        return capacity - len(self.running) - max(0, len(self.sending) - capacity)

    def turns(self) -> list[Turn]:
        return [slot.turn for slot in self.jobs if slot.turn]


class Slot:
    """One job's share of its worker."""

    def __init__(self, slots: Slots, seq: int) -> None:
        self.process = slots.process
        self.seq = seq
        self.turn: Turn | None = None
        self.bot_response: BotResponse | None = None
        self.progress_notices: list[asyncio.Task[Result]] = []
        self._slots = slots
        slots.jobs.add(self)
        slots.running.add(self)

    def start_sending(self) -> None:
        """The turn is over. If events are waiting, the commit that saves its answer also claims the next."""
        if self._slots.backlog:
            self._release()
            self._slots.sending.add(self)

    async def finish(self, step: Step[T]) -> T:
        """Commit the job's last step. The slot is freed first, so the same commit claims the next event."""
        self._release()
        return await self.process.writer.submit_with_retry(step)

    @contextmanager
    def waiting_for_user(self) -> Iterator[None]:
        """While a turn waits for a decision, another chat may use its slot."""
        self._release()
        self._slots.waiting_for_user.add(self)
        try:
            yield
        finally:
            self._slots.waiting_for_user.discard(self)
            if self.turn:
                self._slots.running.add(self)

    def close(self) -> None:
        self._release()
        self._slots.jobs.remove(self)

    def _release(self) -> None:
        if self in self._slots.running or self in self._slots.sending:
            self._slots.running.discard(self)
            self._slots.sending.discard(self)
            self._slots.claim_wanted.set()
