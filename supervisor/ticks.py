"""Shared moments for periodic tasks. Waking an idle process costs more than most of the tasks do."""

import asyncio


class Ticks:
    """Tasks that wait here wake together, whereas separate sleeps would drift apart."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._began_at = self._loop.time()
        # By the milliseconds from the beginning to the tick.
        self._coming: dict[int, asyncio.Event] = {}

    @property
    def now(self) -> int:
        """Whole milliseconds since the beginning, so that the ticks of different intervals meet exactly."""
        return round((self._loop.time() - self._began_at) * 1000)

    async def wait(self, seconds: float) -> None:
        """Wait for the next multiple of `seconds`, which is never further away than `seconds`."""
        if not seconds:
            await asyncio.sleep(0)
            return
        interval, now = round(seconds * 1000), self.now
        due = now - now % interval + interval
        if due not in self._coming:
            self._coming[due] = asyncio.Event()
            self._loop.call_at(self._began_at + due / 1000, self._tick, due)
        await self._coming[due].wait()

    def _tick(self, due: int) -> None:
        self._coming.pop(due).set()
