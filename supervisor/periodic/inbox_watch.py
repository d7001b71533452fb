"""The alert for an inbox that cannot be written.

It is sent directly, because the alert queue is in the inbox.
"""

from ingress.operations import feed
from ingress.platform import clock, disk, log
from ingress.platform.tasks import spawn
from ingress.process import Process
from supervisor.periodic import maintenance
from supervisor.periodic.alerting import Alerts

_KIND = "channel_ingress_unavailable"
# A lock that another program holds for a moment is not worth an alert.
_TIMEOUT_SECONDS = 30
_RETRY_SECONDS = 10
_REPEAT_SECONDS = 3600


class InboxWatch:
    """The only periodic task that goes on when the inbox's files have moved."""

    def __init__(self, alerts: Alerts) -> None:
        self._alerts = alerts
        self._writable_at = clock.steady()
        self._logged: str | None = None
        self._due_at: dict[str, float] = {}

    async def __call__(self, process: Process) -> None:
        process.entry.heartbeat()
        reason = self._trouble(process)
        if reason and reason != self._logged:
            log.warning(_KIND, reason=reason)
        self._logged = reason
        if reason and clock.steady() >= self._due_at.get(reason, 0):
            self._due_at[reason] = clock.steady() + _REPEAT_SECONDS
            # In a task of its own, so that a slow channel delays neither the heartbeat nor the rescue.
            spawn(self._send(process, reason))
        maintenance.rescue_wal(process)

    def _trouble(self, process: Process) -> str | None:
        if process.inbox.identity.moved():
            return "inbox_moved"
        # The scheduler probes the inbox, so its own latest result is never out of date.
        others = any(entry.failing for entry in process.registry.entries.values() if entry.alive)
        if not (process.entry["failing"] or others):
            self._writable_at = clock.steady()
        # A full disk has an alert of its own.
        if clock.steady() - self._writable_at < _TIMEOUT_SECONDS or disk.nearly_full(process.home.root):
            return None
        return "inbox_unavailable"

    async def _send(self, process: Process, reason: str) -> None:
        text = feed.summary(process.settings.language(), _KIND, {"reason": reason})
        if not await self._alerts.tell_directly(process, text):
            self._due_at[reason] = clock.steady() + _RETRY_SECONDS
