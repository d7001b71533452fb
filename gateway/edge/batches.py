"""Group commit at the edge: the webhooks that arrive during one commit share the next."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from ingress.edge import events
from ingress.edge.database import TIMEOUT_SECONDS, Database
from ingress.inbox.intake import Envelope
from ingress.platform import clock, log
from ingress.process import ProcessContext

# After this long with no webhook, an empty batch is committed to test the database.
_PROBE_SECONDS = 2
_BATCH_BYTES = 8 << 20


class _Waiting(NamedTuple):
    rows: list[events.Row]
    result: asyncio.Future[int]
    give_up_at: float


class Batches:
    def __init__(self, context: ProcessContext) -> None:
        self._entry = context.entry
        self._database = Database(context.settings)
        self._waiting: list[_Waiting] = []
        self._wanted = asyncio.Event()
        # Why the latest commit failed. It is empty after a success, and None before the first commit.
        self._trouble: str | None = None

    async def store(self, envelope: Envelope) -> int:
        """Returns how many events were new, once they are committed. Raises Unreachable."""
        rows = [
            events.row(envelope.destination, event, envelope.credential, envelope.received_at)
            for event, _ in envelope.events
        ]
        result: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(rows, result, clock.steady() + TIMEOUT_SECONDS))
        self._wanted.set()
        return await result

    async def run(self) -> None:
        while True:
            await self._commit(self._next_batch())
            if not self._waiting:
                self._wanted.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wanted.wait(), _PROBE_SECONDS)

    def _next_batch(self) -> list[_Waiting]:
        count = size = 0
        while count < len(self._waiting) and size < _BATCH_BYTES:
            size += sum(len(row["content"]) for row in self._waiting[count].rows)
            count += 1
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        return batch

    async def _commit(self, batch: list[_Waiting]) -> None:
        try:
            new = await events.accept(self._database, [row for one in batch for row in one.rows])
        except Exception as error:
            self._fail(batch, error)
            return
        if self._trouble != "":
            log.info("edge_database_available")
        self._trouble, self._entry["edge_connected"] = "", True
        for one in batch:
            own = new.intersection([row["id"] for row in one.rows])
            new -= own
            if not one.result.done():
                one.result.set_result(len(own))

    def _fail(self, batch: list[_Waiting], error: Exception) -> None:
        if self._trouble != (trouble := log.describe(error)):
            log.failure("edge_database_unavailable", error)
        self._trouble, self._entry["edge_connected"] = trouble, False
        overdue = [one for one in self._waiting if one.give_up_at <= clock.steady()]
        del self._waiting[: len(overdue)]
        for one in (*batch, *overdue):
            if not one.result.done():
                one.result.set_exception(error.with_traceback(None))
