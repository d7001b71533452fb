"""Whether all is well, and how the traffic has been."""

from gateway.admin.dashboard import plots
from gateway.admin.dashboard.views import Page, PageRequest, Result
from ingress.inbox import handovers
from ingress.inbox.lifecycle import PARKED, Status
from ingress.inbox.lookup import Row
from ingress.operations import edge_status, health, reports

# After this long, a reply token has expired.
_LONG_WAIT_SECONDS = 60


def show(request: PageRequest) -> Result:
    context, period = request.context, request.choice("range", tuple(plots.RANGES), "24h")
    summary = reports.summary(context.inbox, context.settings)
    problems = health.problems(context.settings, context.registry)
    calling_staff = handovers.count_waiting(context.inbox)
    return Page(
        "overview",
        summary=summary,
        quotas=reports.lowest_quota_first(summary["quota"]),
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
    """Whether messages are being answered. A long wait means that they are not, whatever its cause."""
    return not (
        summary["settings"] is None
        or summary["settings"]["line_paused"]
        or summary["runtimes_down"]
        or summary["paused_accounts"]
        or summary["waiting_for_settings"]
        or any(hold["waiting_chats"] for hold in summary["holds"])
        or summary["oldest_wait_seconds"] > _LONG_WAIT_SECONDS
    )
