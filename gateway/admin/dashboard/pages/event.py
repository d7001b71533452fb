"""What happened to one event, and what can be done about it."""

from urllib.parse import urlencode

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
from ingress.inbox import downloads
from ingress.operations import changed_settings, kept_text, reports, resolve


def show(request: PageRequest) -> Result:
    context = request.context
    report = reports.inspect(context.inbox, context.settings, request.text("id"))
    for attempt in report["attempts"]:
        if changed := changed_settings.names_in(attempt["detail"]):
            attempt["detail"] = changed_settings.describe(context.language, changed)
    steps = [(attempt["started_at"], "attempt", attempt) for attempt in report["attempts"]]
    steps += [(resolution["at"], "resolution", resolution) for resolution in report["resolutions"]]
    return Page(
        "event",
        home=f"/events/{report['event']['id']}",
        report=report,
        places=kept_text.PLACES,
        steps=sorted(steps, key=lambda step: step[0]),
        files=downloads.of_event(context.inbox, report["event"]["seq"]),
    )


def act(request: PageRequest) -> Result:
    context = request.context
    seen = {name: request.number(name) for name in ("expected_revision", "expected_attempt")}
    params = {"ingress_id": request.text("id"), **seen, **request.order()}
    outcome = resolve.resolve(context.inbox, context.settings, context.user.email, params)
    back = urlencode({"back": request.back("/inbox")})
    return Redirect(f"/events/{outcome['ingress_id']}?{back}", done="applied")
