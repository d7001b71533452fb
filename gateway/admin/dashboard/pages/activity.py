"""The activity feed."""

import re

from gateway.admin.dashboard.visit import NEWEST, Answer, Page, Visit
from ingress.operations import reports

_PAGE = 50
# Not one behind #, which is the digest of a LINE id.
_EVENT_ID = re.compile(r"(?<![#\w-])([0-9a-f]{12})\b", re.ASCII)


def show(visit: Visit) -> Answer:
    context = visit.context
    feed = reports.activity(
        context.inbox, context.language, before_id=visit.number("before", NEWEST), limit=_PAGE
    )
    entries = [entry | {"parts": _EVENT_ID.split(entry["summary"])} for entry in feed["events"]]
    return Page("activity", entries=entries, before=feed["next_before_id"])


def events_of_alert(visit: Visit) -> Answer:
    context, entry_id = visit.context, visit.number("id")
    if not (entry := reports.activity_entry(context.inbox, context.language, entry_id)):
        raise visit.not_found()
    before = visit.number("before", NEWEST)
    found = reports.events_of_alert(context.inbox, context.settings, entry_id, before, _PAGE + 1)
    return Page(
        "alert", entry=entry, events=found[:_PAGE], before=found[_PAGE - 1]["seq"] if found[_PAGE:] else None
    )
