"""Duties that erase what is no longer to be kept."""

from collections import defaultdict
from functools import partial

from ingress import attachment_files, clock
from ingress.delivery.clearance import patiently
from ingress.history import History
from ingress.home import Home
from ingress.inbox import retention, unsend
from ingress.inbox.retention import DAY
from ingress.inbox.store import Inbox
from ingress.process import Process
from ingress.threads import aside

_BATCH = 100


async def erase_unsent(process: Process) -> None:
    if not (unsent := unsend.to_erase(process.inbox)):
        return
    await aside(_erase_copies, process.home, unsent)

    def mark(inbox: Inbox) -> None:
        for chat, message_id, running in unsent:
            if not running:
                unsend.mark_erased(inbox, chat, message_id)

    await process.writer.submit(mark)


async def expire_payloads(process: Process) -> None:
    process.inbox.now = clock.now()
    while retention.expired_payloads(process.inbox, _BATCH):
        await process.writer.submit(partial(retention.expire_payloads, limit=_BATCH))


async def apply_retention(process: Process) -> None:
    # Settled: half a file would read as the default, which may be shorter than what the operator wrote.
    days = await patiently(partial(_retention_days, process))
    before = clock.now() - days * DAY
    after_seq: int | None = 0
    while after_seq is not None:
        step = partial(retention.delete_finished, before=before, after_seq=after_seq, limit=_BATCH)
        after_seq = await process.writer.submit(step)
    await process.writer.submit(partial(retention.tidy, before=before))
    await aside(_expire_copies, process.home, before)


async def _retention_days(process: Process) -> int:
    return process.settings.settled().config.channel_ingress.retention_days


def _erase_copies(home: Home, unsent: list[tuple[str, str, bool]]) -> None:
    by_chat = defaultdict(set)
    for chat, message_id, _ in unsent:
        by_chat[chat].add(message_id)
    for chat, message_ids in by_chat.items():
        attachment_files.erase(home, chat, message_ids)
    with History(home) as history:
        history.erase_messages([message_id for _, message_id, _ in unsent])


def _expire_copies(home: Home, before: float) -> None:
    attachment_files.expire(home, before)
    with History(home) as history:
        history.expire(before)
