"""The periodic task that looks for trouble, and sends the alerts."""

import shutil
from contextlib import suppress
from functools import partial

from ingress.config.schema import Unreadable
from ingress.config.service import ChannelIngress
from ingress.config.watched import Unsettled
from ingress.inbox import activity, lookup
from ingress.inbox.activity import Entry
from ingress.inbox.lifecycle import Status
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.operations import alerts, feed, notify, reports
from ingress.operations.notify import Channel, NotTold
from ingress.platform import clock, disk, log
from ingress.platform.home import Home
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import Language, operator_language
from ingress.process import Process

_PASS_SECONDS = 30
_FULL_DISK_SECONDS = 3600
_BATCH = 500


class Alerts:
    """Every 30 seconds: look for trouble, summarise the queue, and send what the throttles allow.

    Urgent alerts are sent on any call.
    """

    def __init__(self) -> None:
        self._passed_at = self._disk_told_at = 0.0
        self._channel: Channel | None = None
        # Like the channel, it is kept for when config.toml has been emptied or removed.
        self._language: Language | None = None
        self._trouble: str | None = None

    async def __call__(self, process: Process) -> None:
        process.inbox.now = clock.now()
        urgent_only = abs(process.inbox.now - self._passed_at) < _PASS_SECONDS
        if urgent_only and not alerts.any_urgent(process.inbox):
            return
        unreadable = self._find_channel(process)
        if not urgent_only:
            self._passed_at = process.inbox.now
            await self._watch_disk(process)
            with suppress(Unreadable):
                view = process.settings.settled()
                self._language = operator_language(view.salvaged_config.general.default_language)
                view.roster.remember(view.intake.default_agent)
            with suppress(Unreadable):
                switches = process.settings.latest().config.channel_ingress
                await _watch_size(process, switches)
                await _watch_chats(process, switches)
        if alerts.due_groups(process.inbox, urgent_only=urgent_only):
            await process.writer.submit(
                partial(alerts.summarise, settings=process.settings, urgent_only=urgent_only)
            )
        for kind, entries in alerts.sendable(process.inbox, urgent_only=urgent_only).items():
            if self._channel:
                await self._send(process, kind, entries)
            elif isinstance(unreadable, Unsettled):
                # The settings are being saved, so try again on the next call.
                self._passed_at = 0
            elif unreadable:
                self._log_once(str(unreadable))
                await process.writer.submit(partial(alerts.end_sending, entries=entries, refused=True))
            else:
                await process.writer.submit(partial(activity.mark_sent, entries=entries))

    async def tell_directly(self, process: Process, text: str) -> bool:
        """Send an alert that cannot be stored in the inbox. Returns False if it should be tried again."""
        unreadable = self._find_channel(process)
        return await self._tell(text) if self._channel else unreadable is None

    def _find_channel(self, process: Process) -> Unreadable | None:
        try:
            # Use settled settings. A half-written file would seem to have no channel, and the alerts would be
            # dropped.
            self._channel = notify.channel(process.settings, settled=True)
        except Unreadable as error:
            # Keep the last readable channel, because the operator must be told about broken settings.
            return error
        return None

    async def _watch_disk(self, process: Process) -> None:
        if not disk.nearly_full(process.home.root):
            return
        reason, megabytes = "disk_nearly_full", shutil.disk_usage(process.home.root).free >> 20
        with suppress(Unavailable):
            await process.writer.submit(partial(alerts.note_capacity, reason=reason, megabytes=megabytes))
        unwritable = any(entry.failed_lately for entry in process.registry.entries.values())
        if unwritable and abs(clock.now() - self._disk_told_at) >= _FULL_DISK_SECONDS:
            # Neither the queue nor the throttle can be written, so this alert is sent directly.
            self._disk_told_at = clock.now()
            log.warning(alerts.CAPACITY, reason=reason, megabytes=megabytes)
            facts = {"reason": reason, "megabytes": megabytes}
            await self._tell(feed.summary(process.settings.language(), alerts.CAPACITY, facts))

    async def _send(self, process: Process, kind: str, entries: list[Entry]) -> None:
        language = self._language or process.settings.language()
        facts = [one.metadata | alerts.since_then(process.inbox, kind, one.id) for one in entries]
        summaries = [feed.summary(language, kind, one) for one in facts]
        text = feed.notification(language, summaries, for_staff=kind == alerts.HANDOVER)
        await process.writer.submit(partial(alerts.begin_sending, entries=entries))
        refused = not await self._tell(text)
        await process.writer.submit(partial(alerts.end_sending, entries=entries, refused=refused))

    async def _tell(self, text: str) -> bool:
        """Send the text, and return whether it may have arrived."""
        try:
            if self._channel:
                await run_in_thread(self._channel, text)
        except NotTold as error:
            self._log_once(str(error))
            return error.doubt
        self._trouble = None
        return True

    def _log_once(self, cause: str) -> None:
        if cause != self._trouble:
            log.warning("alert_not_sent", cause=cause)
        self._trouble = cause


async def _watch_size(process: Process, switches: ChannelIngress) -> None:
    size = sum(reports.sizes(process.home).values())
    if switches.capacity_alert_mb and size > switches.capacity_alert_mb << 20:
        await process.writer.submit(
            partial(alerts.note_capacity, reason="capacity_exceeded", megabytes=size >> 20)
        )


async def _watch_chats(process: Process, switches: ChannelIngress) -> None:
    counts = lookup.counts(process.inbox)
    waiting = counts[Status.READY] + counts[Status.UNCERTAIN] + counts[Status.QUARANTINED]
    if switches.stuck_alert_minutes and (waiting or alerts.chats_told_stuck(process.inbox)):
        news = await run_in_thread(_stuck_changes, process.home, switches)
        for start in range(0, len(news), _BATCH):
            await process.writer.submit(partial(alerts.note_stuck, chats=news[start : start + _BATCH]))


def _stuck_changes(home: Home, switches: ChannelIngress) -> list[tuple[str, int, str | None]]:
    with Inbox(home, read_only=True) as inbox, inbox.reading():
        stuck = lookup.stuck(inbox, inbox.now - 60 * switches.stuck_alert_minutes)
        told = alerts.chats_told_stuck(inbox)
    otherwise = "line_paused" if switches.line_paused or not switches.line_enabled else "waiting"
    return [
        *((chat, seq, reason or otherwise) for chat, (seq, reason) in stuck.items() if chat not in told),
        *((chat, 0, None) for chat in told - stuck.keys()),
    ]
