"""The activity feed."""

import re

from gateway.admin.dashboard.views import Page, PageRequest, Result
from ingress.operations import paging, reports

_PAGE = 50
# Twelve hex digits are an event's id, unless they follow a #. Then they are the digest of a LINE id.
_EVENT_ID = re.compile(r"(?<![#\w-])([0-9a-f]{12})\b", re.ASCII)


def show(request: PageRequest) -> Result:
    context = request.context
    feed = reports.activity(context.inbox, context.language, before_id=request.before(), limit=_PAGE)
    entries = [entry | {"parts": _EVENT_ID.split(entry["summary"])} for entry in feed["events"]]
    return Page("activity", entries=entries, before=feed["next_before_id"])


def events_of_alert(request: PageRequest) -> Result:
    context, entry_id = request.context, request.number("id")
    if not (entry := reports.activity_entry(context.inbox, context.language, entry_id)):
        raise request.not_found()
    found = reports.events_of_alert(context.inbox, context.settings, entry_id, request.before(), _PAGE + 1)
    events, before = paging.split(found, _PAGE, lambda event: event["seq"])
    return Page("alert", entry=entry, events=events, before=before)
