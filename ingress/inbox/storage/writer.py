"""Group commit: the steps that a process's tasks submit together share one transaction and one fsync."""

import asyncio
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from ingress.inbox.storage.connection import Busy, Inbox, Unavailable
from ingress.platform import clock, log
from ingress.platform.registry import ProcessEntry
from ingress.platform.sqlite import BUSY_SECONDS

T = TypeVar("T")
Step = Callable[[Inbox], T]

# Waiting for the lock blocks the event loop, so each wait is short.
_SLICE_SECONDS = 0.1
_RETRY_SECONDS = 0.5
# The number of event loop iterations between the arrival of a request or of a thread's result, and the moment
# at which its task submits a step.
_QUIET_ITERATIONS = 3
_MAX_ITERATIONS = 16


class _Submitted(NamedTuple):
    step: Step[Any]
    last: bool
    result: asyncio.Future[Any]
    give_up_at: float


class Writer:
    """A step may run more than once, so it changes nothing outside the database."""

    def __init__(self, inbox: Inbox, entry: ProcessEntry) -> None:
        self.inbox = inbox
        self.entry = entry
        self._loop = asyncio.get_running_loop()
        self._steps: list[_Submitted] = []

    def submit(self, step: Step[T], *, last: bool = False) -> asyncio.Future[T]:
        """Gives the step's result once it is committed, or Unavailable within five seconds.

        A `last` step sees the work of the others in its transaction.
        """
        if not self._steps:
            self._gather(self._queue)
        result: asyncio.Future[T] = self._loop.create_future()
        self._steps.append(_Submitted(step, last, result, clock.steady() + BUSY_SECONDS))
        return result

    async def submit_with_retry(self, step: Step[T]) -> T:
        """Like `submit`, for a write that must not be lost.

        It retries while the database is locked or full.
        """
        while True:
            try:
                return await self.submit(step)
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)

    def _queue(self) -> None:
        lock = self.inbox.lock
        if lock.acquire(0):
            self._flush()
        elif lock.acquire(_SLICE_SECONDS):
            # Steps that became ready during the wait join this transaction, so they need not wait for the
            # lock again.
            self._gather(self._flush)
        else:
            batch, self._steps = self._steps, []
            self._try_later(batch)

    def _gather(self, then: Callable[[], None], seen: int = -1, quiet: int = 0, iterations: int = 0) -> None:
        """Let the event loop run while more steps keep coming, and then call `then`. This never sleeps."""
        quiet = quiet + 1 if len(self._steps) == seen else 0
        if quiet == _QUIET_ITERATIONS or iterations == _MAX_ITERATIONS:
            then()
        else:
            self._loop.call_soon(self._gather, then, len(self._steps), quiet, iterations + 1)

    def _try_later(self, batch: list[_Submitted]) -> None:
        now = clock.steady()
        self._fail([one for one in batch if one.give_up_at <= now], Busy())
        if again := [one for one in batch if one.give_up_at > now]:
            self._steps = again
            self._loop.call_later(0.001, self._queue)

    def _flush(self) -> None:
        batch, self._steps = sorted(self._steps, key=attrgetter("last")), []
        try:
            self._commit(batch)
        except Busy:
            self._try_later(batch)
        except Unavailable as error:
            self._fail(batch, error)

    def _commit(self, batch: list[_Submitted]) -> None:
        results: list[Any] = []
        while batch:
            try:
                with self.inbox.transaction(_SLICE_SECONDS):
                    for submitted in batch:
                        results.append(submitted.step(self.inbox))
                break
            except Unavailable:
                raise
            except Exception as error:
                if len(results) == len(batch):
                    raise Unavailable(log.describe(error)) from None
                # Only the step that raised fails. The others are run again without it.
                if not (failed := batch.pop(len(results)).result).done():
                    failed.set_exception(error)
                results.clear()
        if self.entry.failing:
            self.entry.failing = False
            log.info("inbox_available")
        for submitted, result in zip(batch, results, strict=True):
            if not submitted.result.done():
                submitted.result.set_result(result)

    def _fail(self, batch: list[_Submitted], error: Unavailable) -> None:
        if batch and not self.entry.failing:
            log.failure("inbox_unavailable", error)
        for submitted in batch:
            self.entry.failing = True
            if not submitted.result.done():
                submitted.result.set_exception(error.with_traceback(None))
