"""Whether all is well, and how the traffic has been."""

from gateway.admin.dashboard import plots
from gateway.admin.dashboard.visit import Answer, Page, Visit
from ingress.operations import health, reports


def show(visit: Visit) -> Answer:
    call, period = visit.call, visit.choice("range", tuple(plots.RANGES), "24h")
    return Page(
        "overview",
        summary=reports.summary(call.inbox, call.settings),
        problems=health.problems(call.settings, call.board),
        seats=list(call.board.seats.values()),
        plots=plots.read(call.inbox, period),
        period=period,
        periods=plots.RANGES,
    )
