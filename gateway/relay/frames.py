"""Accepts the webhooks that a relay forwards.

The relay has already answered LINE with 200, so a frame that we refuse is lost.
"""

import asyncio
import base64
from functools import partial
from typing import Any

from gateway.public.acceptance import TOO_LARGE, Acceptance, AcceptResult
from ingress.inbox import activity, throttles
from ingress.inbox.storage.connection import Inbox
from ingress.line.api import json_object
from ingress.line.webhook import MAX_BODY_BYTES, string, table
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.process import Process

# This is far more than the largest body in base64, because a frame over the limit closes the connection, and
# the frames behind it are lost.
MAX_FRAME_BYTES = 4 * MAX_BODY_BYTES
# Frames that arrive during one commit share the next, up to this much.
_MAX_WAITING_BYTES = 16 << 20
# A smaller frame counts as this much, so that the number of waiting frames is bounded too.
_LEAST_BYTES = 32 << 10
_REPORT_SECONDS = 600
_MALFORMED = AcceptResult("bad_request", "the relay sent a malformed frame")


class Frames:
    def __init__(self, process: Process) -> None:
        self._writer = process.writer
        self._acceptance = Acceptance.into_inbox(process)
        self._waiting: set[asyncio.Task[None]] = set()
        self._waiting_bytes = 0
        self._reports: dict[str, asyncio.Task[None]] = {}
        self._reported_at: dict[str, float] = {}

    async def take(self, data: bytes) -> None:
        """Tasks start in the order in which they were made, so events are stored in the order of arrival."""
        frame = json_object(data)
        if frame and (frame.get("type"), frame.get("channel")) != ("hook", "line"):
            return
        self._waiting_bytes += (size := max(len(data), _LEAST_BYTES))
        self._waiting.add(task := spawn(self._accept(frame)))
        task.add_done_callback(partial(self._done, size))
        while self._waiting_bytes > _MAX_WAITING_BYTES:
            await asyncio.wait(self._waiting, return_when=asyncio.FIRST_COMPLETED)

    async def finish(self) -> None:
        if self._waiting:
            await asyncio.wait(self._waiting)
        if self._reports:
            await asyncio.wait(self._reports.values(), timeout=0.5)

    def _done(self, size: int, task: asyncio.Task[None]) -> None:
        self._waiting.remove(task)
        self._waiting_bytes -= size

    async def _accept(self, frame: dict[str, Any]) -> None:
        headers = {name.lower(): value for name, value in table(frame, "headers").items()}
        try:
            body = base64.b64decode(frame["body_b64"], validate=True)
        except (KeyError, TypeError, ValueError):
            result = _MALFORMED
        else:
            signature = string(headers, "x-line-signature")
            result = (
                TOO_LARGE if len(body) > MAX_BODY_BYTES else await self._acceptance.accept(body, signature)
            )
        self._acceptance.count("relay", result)
        if result.cause:
            self._report(result.outcome)

    def _report(self, outcome: str) -> None:
        earlier = self._reports.get(outcome)
        if (earlier is None or earlier.done()) and abs(clock.now() - self._reported_at.get(outcome, 0)) >= 1:
            # At most one report a second, so that many bad frames do not cause many transactions.
            self._reported_at[outcome] = clock.now()
            # If the inbox itself is the cause, the activity entry is written when it works again.
            self._reports[outcome] = spawn(self._writer.submit_with_retry(partial(_record, outcome=outcome)))


def _record(inbox: Inbox, outcome: str) -> None:
    if throttles.allow(inbox, _REPORT_SECONDS, "relay_line_rejected", outcome):
        activity.add(inbox, "relay_line_rejected", outcome=outcome)
