"""Periodic tasks that look after the database and the settings."""

from functools import partial

from ingress.config.schema import Unreadable
from ingress.config.watched import Unsettled
from ingress.inbox.storage.connection import Busy, Inbox
from ingress.platform import clock, log
from ingress.platform.threads import run_in_thread
from ingress.process import Process
from ingress.routing import validation

_QUIET_SECONDS = 1
_EMPTY_SECONDS = 60
_LONG_WAL_PAGES = 1000


async def probe_inbox(process: Process) -> None:
    """An empty transaction, so that /healthz knows of a locked inbox before a webhook finds it."""
    await process.writer.submit(lambda _: None)


def rescue_wal(process: Process) -> None:
    """Copy a deleted or renamed WAL into the database, through the descriptors that are still open.

    The events in it were acknowledged, and would be lost when the last process closes it.
    """
    inbox = process.inbox
    if inbox.identity.moved() and inbox.identity.may_checkpoint() and inbox.wal_pages():
        inbox.checkpoint()


class Checkpoints:
    """Keeps the WAL short. It is emptied when the inbox is idle, and at least once a minute."""

    def __init__(self) -> None:
        self._seen: object = None
        self._seen_at = self._emptied_at = clock.steady()
        self._inbox: Inbox | None = None
        self._failing_since: float | None = None
        self._failure_logged = False

    async def __call__(self, process: Process) -> None:
        wal, now = process.home.inbox.with_suffix(".db-wal").stat(), clock.steady()
        if not wal.st_size:
            return
        if self._seen != wal.st_mtime_ns:
            self._seen, self._seen_at = wal.st_mtime_ns, now
        truncate = now - self._seen_at > _QUIET_SECONDS or now - self._emptied_at > _EMPTY_SECONDS
        if truncate or process.inbox.wal_pages() > _LONG_WAL_PAGES:
            await self._checkpoint(process, truncate)
        if truncate:
            self._seen_at = self._emptied_at = now

    async def _checkpoint(self, process: Process, truncate: bool) -> None:
        self._inbox = self._inbox or Inbox(process.home, urgent=True)
        if error := await run_in_thread(partial(self._inbox.checkpoint, truncate=truncate)):
            self._failing_since = self._failing_since or clock.steady()
            # It is normal for a reader or a writer to be in the way, so that is logged only if it goes on.
            routine = isinstance(error, Busy) and clock.steady() - self._failing_since < _EMPTY_SECONDS
            if not (routine or self._failure_logged):
                self._failure_logged = True
                log.failure("checkpoint_failed", error, database=process.home.inbox.name)
        else:
            self._failing_since, self._failure_logged = None, False


class SettingsWatch:
    """Logs a problem in the settings once, and logs once more when it is corrected."""

    def __init__(self) -> None:
        self._said: str | None = None

    async def __call__(self, process: Process) -> None:
        try:
            validation.check(process.settings.settled())
            if self._said:
                log.info("settings_readable")
            self._said = None
        except Unsettled:
            pass
        except Unreadable as error:
            if self._said != str(error):
                log.warning("settings_problem", cause=str(error))
            self._said = str(error)
        process.entry["settings_problem"] = self._said is not None
