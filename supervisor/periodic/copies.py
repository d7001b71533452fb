"""The periodic task that erases copies which nobody accepted in time, and raises the copies' alerts."""

from functools import partial

from ingress.inbox import copies
from ingress.inbox.retention import PAYLOAD_SECONDS
from ingress.operations.copies import names, raise_alerts
from ingress.platform import clock
from ingress.process import Process

_BATCH = 200


async def watch_copies(process: Process) -> None:
    # This also erases the queue of a receiver that has been removed from config.toml.
    before = clock.now() - PAYLOAD_SECONDS
    while copies.any_expired(process.inbox, before, _BATCH):
        await process.writer.submit(partial(copies.expire, before=before, limit=_BATCH))
    if receivers := names(process.settings):
        await process.writer.submit(partial(raise_alerts, receivers=receivers))
