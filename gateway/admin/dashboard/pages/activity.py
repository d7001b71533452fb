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
