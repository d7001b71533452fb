"""Periodic tasks that keep events moving."""

from contextlib import suppress
from functools import partial

from ingress.config.access import Access
from ingress.config.schema import Unreadable
from ingress.delivery import expiring_tokens
from ingress.inbox import claims, decisions, handovers, intake, recovery, unblocking
from ingress.inbox.lifecycle import Lane
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.process import Process
from workers import snapshots

_BATCH = 500
# A worker that was notified takes the snapshot well within this time.
_SNAPSHOT_GRACE_SECONDS = 0.15
_LONGEST_BACKOFF_SECONDS = 3700
_STEP_SECONDS = 30
_LANES: tuple[Lane, ...] = ("ordinary", "decision")


async def take_snapshots(process: Process) -> None:
    """Waits for a notification, which comes when no worker has room to take the snapshots."""
    process.entry["has_room"] = True
    await process.entry.wait_for_notification()
    # Set it again, so that an event which is committed during the step below sends a new notification.
    process.entry["has_room"] = True
    await process.writer.submit(partial(snapshots.take, settings=process.settings))


async def recover_and_wake(process: Process) -> None:
    inbox, writer = process.inbox, process.writer
    process.entry.heartbeat()
    inbox.now = clock.now()
    # While the inbox cannot be written, no lease can be renewed. So leases do not expire then, and workers
    # that are still alive get time to renew theirs.
    expiry = not any(entry.failed_lately for entry in process.registry.entries.values())
    if recovery.abandoned(inbox, process.registry.leases, expiry=expiry):
        await writer.submit(lambda inbox: recovery.recover(inbox, process.registry.leases, expiry=expiry))
    while claims.any_backoff_over(inbox, _LONGEST_BACKOFF_SECONDS):
        await writer.submit(partial(claims.end_backoff, longest=_LONGEST_BACKOFF_SECONDS, limit=_BATCH))
    if intake.any_due_for_snapshot(inbox, _SNAPSHOT_GRACE_SECONDS):
        process.entry.notify()
    for lane in _LANES:
        if claims.any_claimable(inbox, lane):
            process.registry.wake(lane)


class ClockWatch:
    """Ends every backoff when the clock is set back, since each would otherwise last that much longer."""

    def __init__(self) -> None:
        self._offset = clock.now() - clock.steady()

    async def __call__(self, process: Process) -> None:
        offset = clock.now() - clock.steady()
        if offset < self._offset - _STEP_SECONDS:
            while await process.writer.submit(partial(claims.end_backoff, longest=0, limit=_BATCH)):
                pass
        self._offset = offset


async def void_requests(process: Process) -> None:
    if decisions.orphans(process.inbox):
        for event in await process.writer.submit(decisions.void_orphans):
            if not handovers.get(process.inbox, event.chat):
                spawn(process.notices.say_request_lapsed(event))


class ExpiringTokens:
    def __init__(self) -> None:
        # This is kept, so that customers are still told to wait while access.toml is broken.
        self._access: Access | None = None

    async def __call__(self, process: Process) -> None:
        with suppress(Unreadable):
            self._access = process.settings.settled().access
        view = process.settings.latest()
        if expiring_tokens.due(process.inbox, view, self._access):
            take = partial(expiring_tokens.take, view=view, access=self._access)
            for offer, token in await process.writer.submit(take):
                spawn(expiring_tokens.send(process.notices, process.writer, offer, token))


async def unblock_chats(process: Process) -> None:
    if seconds := process.settings.settled().config.channel_ingress.unblock_after_seconds:
        parked_before = clock.now() - seconds
        while unblocking.any_overdue(process.inbox, parked_before):
            await process.writer.submit(partial(unblocking.unblock, parked_before=parked_before))
