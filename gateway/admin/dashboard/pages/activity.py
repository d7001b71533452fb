"""The activity feed."""

import re

from gateway.admin.dashboard.views import NEWEST, Page, PageRequest, Result
from ingress.operations import reports

_PAGE = 50
# Twelve hex digits are an event's id, unless they follow a #. Then they are the digest of a LINE id.
_EVENT_ID = re.compile(r"(?<![#\w-])([0-9a-f]{12})\b", re.ASCII)


def show(request: PageRequest) -> Result:
    context = request.context
    feed = reports.activity(
        context.inbox, context.language, before_id=request.number("before", NEWEST), limit=_PAGE
    )
    entries = [entry | {"parts": _EVENT_ID.split(entry["summary"])} for entry in feed["events"]]
    return Page("activity", entries=entries, before=feed["next_before_id"])


def events_of_alert(request: PageRequest) -> Result:
    context, entry_id = request.context, request.number("id")
    if not (entry := reports.activity_entry(context.inbox, context.language, entry_id)):
        raise request.not_found()
    before = request.number("before", NEWEST)
    found = reports.events_of_alert(context.inbox, context.settings, entry_id, before, _PAGE + 1)
    return Page(
        "alert", entry=entry, events=found[:_PAGE], before=found[_PAGE - 1]["seq"] if found[_PAGE:] else None
    )
