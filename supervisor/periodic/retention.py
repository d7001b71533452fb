"""Periodic tasks that erase what is no longer to be kept."""

from functools import partial

from ingress.conversations import erasure
from ingress.delivery.revalidation import retry_while_unreadable
from ingress.inbox import retention, unsend
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup import leftovers
from ingress.platform import clock, log, sqlite
from ingress.platform.threads import run_in_thread
from ingress.process import Process
from workers.runtimes import workspace

_BATCH = 100
# No unsend and no `forget` reaches the copy of a database that an upgrade leaves.
_UPGRADE_COPY_DAYS = 7


async def erase_unsent(process: Process) -> None:
    if not (unsent := unsend.to_erase(process.inbox)):
        return
    await run_in_thread(erasure.erase, process.home, [found[:2] for found in unsent])

    def mark(inbox: Inbox) -> None:
        for chat, message_id, running in unsent:
            if not running:
                unsend.mark_erased(inbox, chat, message_id)

    await process.writer.submit(mark)


async def expire_payloads(process: Process) -> None:
    while retention.expired_payloads(process.inbox, _BATCH):
        await process.writer.submit(partial(retention.expire_payloads, limit=_BATCH))


async def apply_retention(process: Process) -> None:
    # Use settled settings. A half-written file would give the default, which may be shorter than the
    # operator's value.
    days = await retry_while_unreadable(partial(_retention_days, process))
    before = clock.now() - days * DAY
    after_seq: int | None = 0
    while after_seq is not None:
        step = partial(retention.delete_finished, before=before, after_seq=after_seq, limit=_BATCH)
        after_seq = await process.writer.submit(step)
    await process.writer.submit(partial(retention.tidy, before=before))
    await run_in_thread(erasure.expire, process.home, before)
    made_before = clock.now() - min(days, _UPGRADE_COPY_DAYS) * DAY
    for name in await run_in_thread(sqlite.remove_upgrade_copies, process.home.root, made_before):
        log.info("upgrade_copy_removed", file=name)


async def remove_leftovers(process: Process) -> None:
    await run_in_thread(leftovers.remove, process.home)
    await run_in_thread(workspace.remove_abandoned, process.home)


async def _retention_days(process: Process) -> int:
    return process.settings.settled().config.channel_ingress.retention_days
