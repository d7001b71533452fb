"""The backup schedule."""

from functools import partial

from ingress.operations import alerts
from ingress.platform import clock
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import operator_language
from ingress.process import Process

_HOUR = 3600
# These errors mean that another backup or a restore is under way, and will end soon.
_TEMPORARY = ("busy", "restore_pending")


class Backups:
    """The archives' names are the only record, so a restart neither repeats a backup nor skips one."""

    def __init__(self) -> None:
        self._failed_at: float | None = None

    async def __call__(self, process: Process) -> None:
        # Use settled settings. A half-written file would give the default count, and older archives would be
        # deleted.
        config, home, now = process.settings.settled().config, process.home, clock.now()
        if not config.backup.schedule_enabled or (self._failed_at and abs(now - self._failed_at) < _HOUR):
            return
        # Imported here, so that a service without a schedule starts faster and uses less memory.
        from ingress.operations.backup import archives

        # An archive dated far in the future comes from a wrong clock, and must not stop the schedule.
        interval = config.backup.interval_hours * _HOUR
        if any(abs(now - taken_at) < interval for taken_at, _ in archives.stored_archives(home, "scheduled")):
            return
        try:
            made = await run_in_thread(
                archives.create,
                home,
                operator_language(config.general.default_language),
                "scheduled",
                "schedule",
            )
        except Refused as error:
            if error.code not in _TEMPORARY:
                self._failed_at = now
                await process.writer.submit_with_retry(
                    partial(alerts.report, kind="backup_failed", reason=error.code, cause=str(error))
                )
            return
        others = [
            path
            for _, path in reversed(archives.stored_archives(home, "scheduled"))
            if path.name != made["name"]
        ]
        for path in others[config.backup.retention_count - 1 :]:
            await run_in_thread(path.unlink)
