"""The scheduler process: runs each duty on its own beat, so that a slow or failing one holds up no other."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from ingress import log
from ingress.delivery.clearance import Withheld
from ingress.inbox.store import Unavailable
from ingress.policy.schema import Unreadable
from ingress.process import Birthright, Process
from ingress.tasks import spawn
from supervisor.duties import alerting, backups, flow, forgetting, upkeep

Duty = Callable[[Process], Awaitable[object]]


def _duties() -> list[tuple[float, Duty]]:
    """Seconds between passes, and the pass. The first is at start-up."""
    return [
        (0, flow.take_snapshots),
        (0.25, flow.keep_moving),
        (1, flow.ClockWatch()),
        (1, flow.void_requests),
        (1, flow.offer_buttons),
        (1, forgetting.erase_unsent),
        (5, forgetting.expire_payloads),
        (60, forgetting.apply_retention),
        (2, upkeep.probe_inbox),
        (2, backups.Backups()),
        (0.25, upkeep.Checkpoints()),
        (2, upkeep.SettingsWatch()),
        (1, alerting.Alerts()),
        (2, alerting.tend_approvals),
        (30, alerting.Quotas()),
    ]


async def schedule(given: Birthright) -> None:
    process, stopped = Process(given), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    for seconds, duty in _duties():
        spawn(_repeat(process, seconds, duty))
    await stopped.wait()


async def _repeat(process: Process, seconds: float, duty: Duty) -> None:
    trouble = None
    while True:
        try:
            await duty(process)
            trouble = None
        except (Unreadable, Unavailable, Withheld):
            # Unreadable settings and an unavailable inbox are reported where they are found.
            pass
        except Exception as error:
            if trouble != (trouble := log.describe(error)):
                log.failure("duty_failed", error, duty=getattr(duty, "__name__", type(duty).__name__))
        await asyncio.sleep(seconds)
