"""What operators are told about runtimes that are down."""

from ingress.inbox import holds, throttles
from ingress.inbox.alert_queue import WINDOW_SECONDS
from ingress.inbox.lookup import Row
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.platform.translations import Language


def down(inbox: Inbox, language: Language) -> list[Row]:
    return [
        {
            "agent": hold.name,
            "cause": hold.cause,
            "detail": hold.detail,
            "explanation": Cause.of(hold.cause).explanation(language),
            "since": hold.since,
            "waiting_chats": holds.count_held(inbox, hold),
        }
        for hold in holds.in_force(inbox, "runtime")
    ]


def alert(inbox: Inbox, employee_id: str, problem: Problem) -> None:
    """At most once in a window for each employee and cause."""
    if throttles.allow(inbox, WINDOW_SECONDS, "runtime_down", f"{employee_id}:{problem.cause}"):
        alerts.report(
            inbox, alerts.RUNTIME_DOWN, problem.cause.value, count=1, agent=employee_id, detail=problem.detail
        )


def alert_fallback(inbox: Inbox, employee_id: str, problem: Problem) -> None:
    """Customers are being answered, so once a day for each employee and cause is enough."""
    if throttles.allow(inbox, DAY, "fallback", f"{employee_id}:{problem.cause}"):
        kind = "channel_ingress_fallback"
        alerts.report(inbox, kind, problem.cause.value, count=1, agent=employee_id, detail=problem.detail)
