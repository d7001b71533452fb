"""The events that each alert is about, and their present state."""

from typing import NamedTuple

from ingress.inbox import events
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

_JOINED = "ingress_activity_events a CROSS JOIN ingress_events e USING (seq) WHERE a.activity = ?"


class Progress(NamedTuple):
    # How many no longer need an operator: they were closed or answered, or are in line again.
    resolved: int
    # How many still need an operator, although their chat has gone on without them.
    unblocked: int


def progress(inbox: Inbox, activity_id: int) -> Progress:
    query = f"""
        SELECT
            count(*) FILTER (
                WHERE status NOT IN ('uncertain', 'quarantined', 'undelivered', 'failed_before_dispatch')),
            count(*) FILTER (
                WHERE status IN ('uncertain', 'quarantined') AND lane = 'ordinary' AND NOT queued)
        FROM {_JOINED}
    """
    return Progress(*inbox.db.execute(query, (activity_id,)).get)


def no_longer_waiting(inbox: Inbox, activity_id: int) -> int:
    """How many have left their chat's line."""
    return int(inbox.db.execute(f"SELECT count(*) FROM {_JOINED} AND NOT e.blocking", (activity_id,)).get)


def page(inbox: Inbox, activity_id: int, before_seq: int, limit: int) -> list[Event]:
    """Newest first. Retention may have removed some."""
    clauses = """
        JOIN ingress_activity_events a USING (seq) WHERE a.activity = ? AND a.seq < ?
        ORDER BY a.seq DESC LIMIT ?
    """
    return events.select(inbox, clauses, activity_id, before_seq, limit)
