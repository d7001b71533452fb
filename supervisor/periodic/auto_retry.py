"""The periodic task of `auto_retry`."""

from functools import partial

from ingress.config.settings import Settings
from ingress.inbox import lookup
from ingress.inbox.lifecycle import PARKED
from ingress.inbox.storage.connection import Inbox
from ingress.operations import auto_retry
from ingress.platform.threads import run_in_thread
from ingress.process import Process

_BATCH = 100


async def retry_parked(process: Process) -> None:
    settings, counts = process.settings, lookup.counts(process.inbox)
    if not (any(counts[status] for status in PARKED) and auto_retry.is_on(settings.settled())):
        return
    found = await run_in_thread(_due, settings)
    for start in range(0, len(found), _BATCH):
        await process.writer.submit(
            partial(auto_retry.apply, settings=settings, found=found[start : start + _BATCH])
        )


def _due(settings: Settings) -> list[auto_retry.Due]:
    with Inbox(settings.home, read_only=True) as inbox, inbox.reading():
        return auto_retry.due(inbox, settings)
