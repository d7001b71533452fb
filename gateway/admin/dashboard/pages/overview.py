"""Whether all is well, and how the traffic has been."""

from gateway.admin.dashboard import plots
from gateway.admin.dashboard.visit import Answer, Page, Visit
from ingress.operations import edge_status, health, reports


def show(visit: Visit) -> Answer:
    context, period = visit.context, visit.choice("range", tuple(plots.RANGES), "24h")
    return Page(
        "overview",
        summary=reports.summary(context.inbox, context.settings),
        problems=health.problems(context.settings, context.registry),
        entries=list(context.registry.entries.values()),
        plots=plots.read(context.inbox, period),
        edge=edge_status.lines(context.settings.language(), edge_status.read(context.settings)),
        period=period,
        periods=plots.RANGES,
    )
