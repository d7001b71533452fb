"""Alerts are queued in the transaction that causes them, so none is lost and none is false."""

from collections.abc import Sequence
from typing import NamedTuple

from ingress.inbox.storage.connection import Inbox

WINDOW_SECONDS = 600
# The alert for an event that is not parked, and waits for a cause that no other alert reports.
WAITING = "channel_ingress_waiting"

# A row that is more than one window in the future was queued before the clock was set back, so it is due too.
_DUE = f"(at <= ?1 OR at > ?1 + {WINDOW_SECONDS})"
_WINDOW = f"CAST(at / {WINDOW_SECONDS} AS INTEGER) * {WINDOW_SECONDS}"
_OF_GROUP = f"{_DUE} AND q.kind = ?2 AND q.reason = ?3 AND {_WINDOW} = ?4"


class Group(NamedTuple):
    kind: str
    reason: str
    window_start: int
    size: int


def add(inbox: Inbox, kind: str, reason: str, seq: int | None = None, *, delay: float = 0) -> None:
    """`kind` is the type that the activity feed will show."""
    inbox.db.execute(
        "INSERT INTO ingress_alert_queue (kind, reason, seq, at) VALUES (?, ?, ?, ?)",
        (kind, reason, seq, inbox.now + delay),
    )


def withdraw(inbox: Inbox, seq: int, reason: str) -> None:
    inbox.db.execute("DELETE FROM ingress_alert_queue WHERE seq = ? AND reason = ?", (seq, reason))


def due(inbox: Inbox) -> list[Group]:
    query = f"""
        SELECT kind, reason, {_WINDOW}, count(DISTINCT ifnull(seq, -id))
        FROM ingress_alert_queue WHERE {_DUE}
        GROUP BY 1, 2, 3 ORDER BY min(id)
    """
    return list(map(Group._make, inbox.db.execute(query, (inbox.now,))))


def any_due(inbox: Inbox, kinds: Sequence[str]) -> bool:
    query = (
        f"SELECT 1 FROM ingress_alert_queue WHERE {_DUE} AND kind IN ({', '.join('?' * len(kinds))}) LIMIT 1"
    )
    return inbox.has_row(query, inbox.now, *kinds)


def details(inbox: Inbox, group: Group) -> list[str]:
    """The different values of `detail` among the group's events that still have its reason."""
    query = f"""
        SELECT DISTINCT e.detail FROM ingress_alert_queue q CROSS JOIN ingress_events e USING (seq)
        WHERE {_OF_GROUP} AND e.reason = q.reason AND e.detail IS NOT NULL
    """
    return inbox.column(query, inbox.now, *group[:3])


def channels(inbox: Inbox, group: Group) -> list[tuple[str, str]]:
    """The different credentials and destinations among the group's events."""
    query = f"""
        SELECT DISTINCT e.credential, e.account
        FROM ingress_alert_queue q CROSS JOIN ingress_events e USING (seq)
        WHERE {_OF_GROUP}
    """
    return list(inbox.db.execute(query, (inbox.now, *group[:3])))


def first_events(inbox: Inbox, group: Group, limit: int) -> list[tuple[int, str]]:
    """The seq and the id of the group's first events."""
    query = f"""
        SELECT DISTINCT seq, e.id FROM ingress_alert_queue q CROSS JOIN ingress_events e USING (seq)
        WHERE {_OF_GROUP} ORDER BY q.id LIMIT ?5
    """
    return list(inbox.db.execute(query, (inbox.now, *group[:3], limit)))


def move_to_activity(inbox: Inbox, group: Group, activity_id: int) -> None:
    """Remove the group, and record its events as those of the entry that reports it."""
    values = (inbox.now, *group[:3])
    inbox.db.execute(
        "INSERT OR IGNORE INTO ingress_activity_events"
        f" SELECT ?5, seq FROM ingress_alert_queue q WHERE {_OF_GROUP} AND seq IS NOT NULL",
        (*values, activity_id),
    )
    inbox.db.execute(f"DELETE FROM ingress_alert_queue AS q WHERE {_OF_GROUP}", values)
