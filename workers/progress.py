"""What the user sees while a turn runs: LINE's loading animation, and the turn's own progress notices."""

import asyncio
from collections import Counter
from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.delivery.notices import Result
from ingress.delivery.revalidation import Withheld
from ingress.inbox.events import Stale
from ingress.line.messages import texts
from ingress.platform import clock, transport
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from workers.jobs import Request
from workers.slots import Slot

_NOTICE_SECONDS = 60
_TALLY_SECONDS = 10
# A quick answer needs no animation, and one that LINE showed after the answer would stay on the screen.
_LOADING_AFTER_SECONDS = 1
_LOADING_SECONDS = 60


class Progress:
    def __init__(self, slot: Slot, request: Request) -> None:
        self._slot, self._request = slot, request
        self._next_notice_at = 0.0
        self._next_loading_at = clock.steady() + _LOADING_AFTER_SECONDS

    def offer_notice(self, text: str) -> None:
        """At most one a minute is pushed, and none in "button" mode, which is there to save quota."""
        event, now = self._request.event, clock.steady()
        mode = self._request.grant.view.config.channel_ingress.line_late_reply
        if mode != "button" and now >= self._next_notice_at and event.sender and text.strip():
            self._next_notice_at = now + _NOTICE_SECONDS
            pushing = self._slot.process.notices.push(event, event.sender, texts(text)[:1])
            self._slot.progress_notices.append(spawn(pushing))

    def keep_loading(self) -> None:
        """LINE has the animation only in one-to-one chats."""
        if self._request.event.one_to_one and clock.steady() >= self._next_loading_at:
            self._next_loading_at = clock.steady() + _LOADING_SECONDS
            spawn(self._show_loading())

    async def _show_loading(self) -> None:
        event = self._request.event
        with suppress(Withheld, Unreadable, Stale, transport.NotSent, transport.Interrupted):
            client = await self._slot.process.notices.client(event)
            body = {"chatId": event.sender, "loadingSeconds": _LOADING_SECONDS}
            await run_in_thread(client.call, "POST", "/v2/bot/chat/loading/start", body)


async def tally(notices: list[asyncio.Task[Result]]) -> dict[str, int]:
    """How the notices fared, for the attempt's receipt. One that has not ended in time counts as unknown."""
    await asyncio.wait(notices, timeout=_TALLY_SECONDS)
    results = (task.result() if task.done() and not task.exception() else "unknown" for task in notices)
    return {"sent": 0, "failed": 0, "unknown": 0, "withheld": 0} | Counter[str](results)
