"""Duties that look after the database and the settings."""

from ingress import clock, log
from ingress.inbox.store import Inbox
from ingress.policy import soundness
from ingress.policy.schema import Unreadable
from ingress.policy.watched import Unsettled
from ingress.process import Process
from ingress.threads import aside

_CHECKPOINT_SECONDS = 60


async def probe_inbox(process: Process) -> None:
    """An empty transaction, so that /healthz knows of a locked inbox before a webhook finds it."""
    await process.writer.submit(lambda _: None)


class Checkpoints:
    """Empties the WAL as soon as the inbox falls quiet, and otherwise once a minute."""

    def __init__(self) -> None:
        self._seen: object = None
        self._done_at = clock.steady()
        self._inbox: Inbox | None = None

    async def __call__(self, process: Process) -> None:
        wal = process.home.inbox.with_suffix(".db-wal").stat()
        quiet, self._seen = self._seen == wal.st_mtime_ns, wal.st_mtime_ns
        if wal.st_size and (quiet or clock.steady() - self._done_at > _CHECKPOINT_SECONDS):
            self._inbox = self._inbox or Inbox(process.home)
            await aside(self._inbox.checkpoint)
            self._done_at = clock.steady()


class SettingsWatch:
    """Says once what is wrong with the settings, and once that it is mended."""

    def __init__(self) -> None:
        self._said: str | None = None

    async def __call__(self, process: Process) -> None:
        try:
            soundness.check(process.settings.settled())
            if self._said:
                log.info("settings_readable")
            self._said = None
        except Unsettled:
            pass
        except Unreadable as error:
            if self._said != str(error):
                log.warning("settings_problem", cause=str(error))
            self._said = str(error)
