"""The periodic tasks that move a replay forward, and that erase what has been kept for long enough."""

import asyncio
import math
from functools import partial

from ingress.inbox import kept, replays
from ingress.inbox.retention import DAY
from ingress.operations import replay_feed
from ingress.platform import clock
from ingress.process import Process

_BATCH = 200
# The pause between two steps leaves the write lock to live traffic.
_STEP_SECONDS = 0.01


class FeedReplay:
    def __init__(self) -> None:
        self._after_chat = ""
        self._progressed_at = -math.inf

    async def __call__(self, process: Process) -> None:
        """Takes quick steps for as long as the replay moves. A replay that waits gets one step a pass."""
        while replays.running(process.inbox):
            step = partial(replay_feed.step, settings=process.settings, after_chat=self._after_chat)
            progressed, self._after_chat = await process.writer.submit(step)
            if progressed:
                self._progressed_at = clock.steady()
            elif clock.steady() - self._progressed_at > 1:
                return
            await asyncio.sleep(_STEP_SECONDS)


async def expire_kept(process: Process) -> None:
    # Use settled settings. A half-written file would give 0 days, which erases everything.
    days = process.settings.settled().config.channel_ingress.keep_payload_days
    before = clock.now() - days * DAY if days else math.inf
    while kept.any_expired(process.inbox, before, _BATCH):
        await process.writer.submit(partial(kept.expire, before=before, limit=_BATCH))
