"""Reports mistakes in the settings, and lets the waiting events go once a mistake is corrected."""

from functools import partial

from ingress.inbox import holds, throttles
from ingress.inbox.holds import Hold
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.platform import clock
from ingress.process import Process
from ingress.routing import validation

_ALERT = "channel_ingress_settings"
_ALERT_AGAIN_SECONDS = 6 * 3600
_BATCH = 1000


async def watch(process: Process) -> None:
    inbox = process.inbox
    inbox.now = clock.now()
    in_force = holds.in_force(inbox, "settings")
    if not (in_force or process.entry["settings_problem"]):
        return
    mistakes = {one.subject: str(one) for one in validation.mistakes(process.settings.settled())}
    for cause in mistakes.values():
        if not throttles.is_active(inbox, _ALERT, cause):
            await process.writer.submit(partial(_report, cause=cause))
    for hold in in_force:
        if hold.name not in mistakes:
            await _let_go(process, hold)


async def _let_go(process: Process, hold: Hold) -> None:
    """Oldest first, unlike other holds: a chat's snapshots are taken in order."""
    after_seq: int | None = 0
    while after_seq is not None:
        after_seq = await process.writer.submit(
            partial(holds.readmit, key=hold.key, after_seq=after_seq, limit=_BATCH)
        )
    await process.writer.submit(partial(holds.lift, kind=hold.kind, name=hold.name))


def _report(inbox: Inbox, cause: str) -> None:
    if throttles.allow(inbox, _ALERT_AGAIN_SECONDS, _ALERT, cause):
        alerts.report(inbox, _ALERT, "settings_mistake", cause=cause)
