"""The scheduler process. Each task runs at its own interval, so a slow one delays no other."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import lru_cache

from ingress.config.schema import Unreadable
from ingress.delivery.revalidation import Withheld
from ingress.inbox.storage.connection import Unavailable
from ingress.platform import clock, log
from ingress.platform.tasks import spawn, stop_event
from ingress.process import Process, ProcessContext
from supervisor.periodic import (
    alerting,
    approvals,
    auto_retry,
    backups,
    channel_tokens,
    dispatch,
    handovers,
    holds,
    maintenance,
    quotas,
    retention,
    settings_mistakes,
)
from supervisor.periodic.copies import watch_copies
from supervisor.periodic.inbox_watch import InboxWatch
from supervisor.periodic.replay import FeedReplay, expire_kept
from supervisor.periodic.runtimes import Runtimes
from supervisor.ticks import Ticks

PeriodicTask = Callable[[Process], Awaitable[object]]

# A periodic task that fails this many times in a row shows in /healthz.
_FAILURES_TO_STALL = 3


def _periodic_tasks(alerts: alerting.Alerts) -> list[tuple[float, PeriodicTask]]:
    """Each task, with the seconds between its runs. The first run is at start-up.

    All are multiples of the shortest, so that an idle scheduler wakes only four times a second.
    """
    return [
        (0, dispatch.take_snapshots),
        (0.25, dispatch.recover_and_wake),
        (0.25, holds.LetGo()),
        (0.25, Runtimes()),
        (1, holds.watch_paused_employees),
        (1, holds.ReadmitAfterEdits()),
        (0.25, channel_tokens.TokenWatch()),
        (1, settings_mistakes.watch),
        (1, dispatch.ClockWatch()),
        (1, dispatch.void_requests),
        (0.5, dispatch.ExpiringTokens()),
        (1, dispatch.unblock_chats),
        (5, auto_retry.retry_parked),
        (0.5, handovers.watch),
        (1, handovers.list_chats),
        (1, handovers.fetch_names),
        (2, handovers.index_transcripts),
        (1, retention.erase_unsent),
        (5, retention.expire_payloads),
        (5, expire_kept),
        (0.25, FeedReplay()),
        (2, watch_copies),
        (60, retention.apply_retention),
        (5, retention.remove_leftovers),
        (2, maintenance.probe_inbox),
        (2, backups.Backups()),
        (0.25, maintenance.Checkpoints()),
        (2, maintenance.SettingsWatch()),
        (1, alerts),
        (2, approvals.process_approvals),
        (30, quotas.Quotas()),
    ]


async def schedule(context: ProcessContext) -> None:
    stopped = stop_event()
    # This shows the process as ready, so a stop may follow at once.
    process = Process(context)
    alerts = alerting.Alerts()
    ticks = Ticks()
    for seconds, task in _periodic_tasks(alerts):
        spawn(_repeat(process, ticks, seconds, task))
    spawn(_repeat(process, ticks, 0.25, InboxWatch(alerts), needs_inbox=False))
    await stopped.wait()
    maintenance.rescue_wal(process)


@lru_cache(maxsize=1)
def _inbox_moved(process: Process, _moment: int) -> bool:
    """The tasks that begin at one moment share one look at the files, which costs more than most of them."""
    return process.inbox.identity.moved()


async def _repeat(
    process: Process, ticks: Ticks, seconds: float, task: PeriodicTask, *, needs_inbox: bool = True
) -> None:
    trouble, failures = None, 0
    while True:
        if needs_inbox and _inbox_moved(process, ticks.now):
            # Another service may be using the home by now, so nothing in it is erased, backed up or pruned.
            await asyncio.sleep(1)
            continue
        # A transaction sets this too. Here it is for the reads that come before one.
        process.inbox.now = clock.now()
        try:
            await task(process)
            trouble, failures = None, 0
        except (Unreadable, Unavailable, Withheld):
            # Unreadable settings and an unavailable inbox are reported where they are found.
            pass
        except Exception as error:
            if needs_inbox and process.inbox.identity.moved():
                # The files went while the task was running. InboxWatch reports that.
                await asyncio.sleep(1)
                continue
            if trouble != (trouble := log.describe(error)):
                name = getattr(task, "__name__", type(task).__name__)
                log.failure("periodic_task_failed", error, task=name)
            if (failures := failures + 1) >= _FAILURES_TO_STALL:
                process.entry.note_stall(seconds)
        await ticks.wait(seconds)
