"""One event's story, and what can be done about it."""

from urllib.parse import urlencode

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.inbox import downloads
from ingress.operations import changed_settings, kept_text, reports, resolve


def show(visit: Visit) -> Answer:
    context = visit.context
    story = reports.inspect(context.inbox, context.settings, visit.text("id"))
    for attempt in story["attempts"]:
        if changed := changed_settings.names_in(attempt["detail"]):
            attempt["detail"] = changed_settings.describe(context.language, changed)
    steps = [(attempt["started_at"], "attempt", attempt) for attempt in story["attempts"]]
    steps += [(resolution["at"], "resolution", resolution) for resolution in story["resolutions"]]
    return Page(
        "event",
        home=f"/events/{story['event']['id']}",
        story=story,
        places=kept_text.PLACES,
        steps=sorted(steps, key=lambda step: step[0]),
        files=downloads.of_event(context.inbox, story["event"]["seq"]),
    )


def act(visit: Visit) -> Answer:
    context = visit.context
    seen = {name: visit.number(name) for name in ("expected_revision", "expected_attempt")}
    params = {"ingress_id": visit.text("id"), **seen, **visit.order()}
    outcome = resolve.resolve(context.inbox, context.settings, context.user.email, params)
    back = urlencode({"back": visit.back("/inbox")})
    return Redirect(f"/events/{outcome['ingress_id']}?{back}", done="applied")
