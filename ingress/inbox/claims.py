"""Finding the events that a worker may take next."""

from ingress.inbox import answers, events, payloads
from ingress.inbox.answers import Answer
from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.lifecycle import Lane
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox

_CLAIMABLE = """
    SELECT seq FROM ingress_events INDEXED BY events_claimable
    WHERE lane = ? AND status = 'ready' AND (head OR NOT queued) AND snapshot IS NOT NULL AND retry_at IS NULL
    ORDER BY seq LIMIT ?
"""
_WITH_CONTENT = f"""
    SELECT {COLUMNS}, p.event, p.merged, a.seq IS NOT NULL
    FROM ingress_events e LEFT JOIN ingress_payload p USING (seq) LEFT JOIN ingress_answers a USING (seq)
    WHERE e.seq = ?
"""
_BACKOFF_OVER = """
    SELECT seq FROM ingress_events WHERE retry_at <= ?1
    UNION ALL SELECT seq FROM ingress_events WHERE retry_at > ?1 + ?2
"""


def claimable(inbox: Inbox, lane: Lane, limit: int) -> list[int]:
    """The events that are next in line, oldest first. Blocked events are not in the index that this reads."""
    return [seq for (seq,) in inbox.db.execute(_CLAIMABLE, (lane, limit))]


def any_claimable(inbox: Inbox, lane: Lane) -> bool:
    return bool(claimable(inbox, lane, 1))


def load(inbox: Inbox, seq: int) -> tuple[Event, Payload | None, Answer | None]:
    """The event, with its payload and its saved answer if it has them. Raises Damaged."""
    row = inbox.db.execute(_WITH_CONTENT, (seq,)).get
    event, (stored, merged, has_answer) = Event.of(row), row[WIDTH:]
    if has_answer and (answer := answers.get(inbox, seq)):
        answer.body  # noqa: B018 (a damaged answer must be found before the event is claimed)
        return event, payloads.get(inbox, seq), answer
    return event, None if stored is None else Payload.load(stored, merged), None


def unstarted_behind(inbox: Inbox, head: Event, limit: int) -> list[Event]:
    clauses = """
        INDEXED BY events_blocking WHERE chat = ? AND blocking AND seq > ?
        AND status = 'ready' AND NOT attempt AND snapshot IS NOT NULL ORDER BY seq LIMIT ?
    """
    return events.select(inbox, clauses, head.chat, head.seq, limit)


def end_backoff(inbox: Inbox, longest: float, limit: int) -> int:
    """Make the events claimable whose wait is over, and return their number.

    A wait of more than `longest` seconds is ended too: it can only come from a clock that was set back.
    """
    inbox.db.execute(
        f"UPDATE ingress_events SET retry_at = NULL WHERE seq IN ({_BACKOFF_OVER} LIMIT ?3)",
        (inbox.now, longest, limit),
    )
    return inbox.db.changes()


def any_backoff_over(inbox: Inbox, longest: float) -> bool:
    return inbox.db.execute(f"{_BACKOFF_OVER} LIMIT 1", (inbox.now, longest)).get is not None
