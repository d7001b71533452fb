"""Whether all is well, and how the traffic has been."""

from gateway.admin.dashboard import plots
from gateway.admin.dashboard.visit import Answer, Page, Visit
from ingress.inbox import handovers
from ingress.inbox.lifecycle import PARKED, Status
from ingress.inbox.lookup import Row
from ingress.operations import edge_status, health, reports

# A free reply token lasts no longer.
_LONG_WAIT_SECONDS = 60


def show(visit: Visit) -> Answer:
    context, period = visit.context, visit.choice("range", tuple(plots.RANGES), "24h")
    summary = reports.summary(context.inbox, context.settings)
    problems = health.problems(context.settings, context.registry)
    calling_staff = handovers.count_waiting(context.inbox)
    return Page(
        "overview",
        summary=summary,
        problems=problems,
        calling_staff=calling_staff,
        moving=not (problems or calling_staff) and _is_moving(summary),
        largest=max((Status.UNDELIVERED, *PARKED), key=lambda status: summary["counts"][status]),
        long_wait=_LONG_WAIT_SECONDS,
        entries=list(context.registry.entries.values()),
        plots=plots.read(context.inbox, period),
        edge=edge_status.lines(context.settings.language(), edge_status.read(context.settings)),
        period=period,
        periods=plots.RANGES,
    )


def _is_moving(summary: Row) -> bool:
    """Whatever the cause of a long wait, it is enough to say no."""
    return not (
        summary["settings"] is None
        or summary["settings"]["line_paused"]
        or summary["runtimes_down"]
        or summary["paused_accounts"]
        or summary["waiting_for_settings"]
        or any(hold["waiting_chats"] for hold in summary["holds"])
        or summary["oldest_wait_seconds"] > _LONG_WAIT_SECONDS
    )
