"""Reports mistakes in the settings, and lets the waiting events go once a mistake is corrected."""

from functools import partial

from ingress.config.schema import Unreadable
from ingress.config.watched import Unsettled
from ingress.inbox import holds, throttles
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.process import Process
from ingress.routing import validation
from supervisor.periodic.holds import readmit_all

_ALERT_AGAIN_SECONDS = 6 * 3600


async def watch(process: Process) -> None:
    inbox = process.inbox
    in_force, told = holds.in_force(inbox, "settings"), throttles.active_keys(inbox, alerts.SETTINGS)
    if not (in_force or told or process.entry["settings_problem"]):
        return
    try:
        mistakes = {one.subject: str(one) for one in validation.mistakes(process.settings.settled())}
    except Unsettled:
        return
    except Unreadable as error:
        # Nothing can be read of config.toml, so webhooks are refused and no event raises an alert of its own.
        if str(error) not in told:
            await process.writer.submit(partial(_report, cause=str(error)))
        return
    for cause in mistakes.values():
        if cause not in told:
            await process.writer.submit(partial(_report, cause=cause))
    if not mistakes:
        # A mistake that is made again after it was mended is news.
        for cause in told:
            await process.writer.submit(partial(throttles.reset, name=alerts.SETTINGS, key=cause))
    for hold in in_force:
        if hold.name not in mistakes:
            # Unlike after other holds, the oldest go first, because a chat's snapshots are taken in order.
            await readmit_all(process, hold)
            await process.writer.submit(partial(holds.lift, kind=hold.kind, name=hold.name))


def _report(inbox: Inbox, cause: str) -> None:
    if throttles.allow(inbox, _ALERT_AGAIN_SECONDS, alerts.SETTINGS, cause):
        alerts.report(inbox, alerts.SETTINGS, Reason.SETTINGS_MISTAKE.value, cause=cause)
