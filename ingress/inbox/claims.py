"""Finding the events that a worker may take next."""

from collections import Counter
from operator import itemgetter

from ingress.inbox import answers, events, payloads
from ingress.inbox.answers import Answer
from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.lifecycle import Lane
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox

_CLAIMABLE = """
    FROM ingress_events INDEXED BY events_claimable
    WHERE lane = ?1 AND status = 'ready' AND (head OR NOT queued) AND snapshot IS NOT NULL
        AND retry_at IS NULL AND held_for IS NULL
"""
# It jumps from one employee's part of the index to the next, so the length of a queue costs nothing.
_WAITING_AGENTS = f"""
    WITH RECURSIVE waiting(name) AS (
        SELECT min(agent) {_CLAIMABLE}
        UNION ALL
        SELECT (SELECT min(agent) {_CLAIMABLE} AND agent > name) FROM waiting WHERE name IS NOT NULL)
    SELECT name, (SELECT min(updated_at) {_CLAIMABLE} AND agent = name) FROM waiting WHERE name IS NOT NULL
"""
# A turn that is waiting for its user's decision has given up its slot, and so has one whose answer is saved.
_TURNS_BY_AGENT = """
    SELECT agent, count(*) FROM ingress_events e INDEXED BY events_status
    WHERE status != 'completed' AND status IN ('claimed', 'dispatching')
        AND NOT EXISTS (SELECT 1 FROM ingress_answers WHERE seq = e.seq AND lease IS NULL AND outcome IS NULL)
        AND NOT EXISTS (SELECT 1 FROM ingress_decisions WHERE seq = e.seq AND status = 'pending')
    GROUP BY +agent
"""
_WITH_CONTENT = f"""
    SELECT {COLUMNS}, p.event, p.merged, p.request, a.seq IS NOT NULL
    FROM ingress_events e LEFT JOIN ingress_payload p USING (seq) LEFT JOIN ingress_answers a USING (seq)
    WHERE e.seq = ?
"""
_BACKOFF_OVER = """
    SELECT seq FROM ingress_events WHERE retry_at <= ?1
    UNION ALL SELECT seq FROM ingress_events WHERE retry_at > ?1 + ?2
"""


def claimable(inbox: Inbox, lane: Lane, limit: int, agent: str | None = None) -> list[int]:
    """The events that are next in their chats, of one employee or of all, in the order that they became
    ready.
    """
    whose = "agent = ?3" if agent else "?3 IS NULL"
    query = f"SELECT seq {_CLAIMABLE} AND {whose} ORDER BY updated_at, seq LIMIT ?2"
    return inbox.column(query, lane, limit, agent)


def any_claimable(inbox: Inbox, lane: Lane) -> bool:
    return inbox.has_row(f"SELECT 1 {_CLAIMABLE} LIMIT 1", lane)


def waiting_agents(inbox: Inbox, lane: Lane) -> list[str]:
    """The employees that have claimable events, starting with the one whose event has waited longest."""
    return [agent for agent, _ in sorted(inbox.db.execute(_WAITING_AGENTS, (lane,)), key=itemgetter(1))]


def turns_by_agent(inbox: Inbox) -> Counter[str]:
    """How many slots each employee is using, in all workers together."""
    return Counter(dict(iter(inbox.db.execute(_TURNS_BY_AGENT))))


def longest_running(inbox: Inbox, agent: str) -> Event | None:
    clauses = """
        INDEXED BY events_status WHERE status != 'completed' AND status = 'dispatching' AND agent = ?
        ORDER BY updated_at, seq LIMIT 1
    """
    return events.first(inbox, clauses, agent)


def load(inbox: Inbox, seq: int) -> tuple[Event, Payload | None, Answer | None]:
    """The event, with its payload and its saved answer if it has them. Raises Damaged."""
    row = inbox.db.execute(_WITH_CONTENT, (seq,)).get
    event, (stored, merged, request, has_answer) = Event.of(row), row[WIDTH:]
    if has_answer and (answer := answers.get(inbox, seq)):
        answer.body  # noqa: B018 (a damaged answer must be found before the event is claimed)
        return event, payloads.get(inbox, seq), answer
    return event, None if stored is None else Payload.load(stored, merged, request), None


def unstarted_behind(inbox: Inbox, head: Event, limit: int) -> list[Event]:
    clauses = """
        INDEXED BY events_blocking WHERE chat = ? AND blocking AND seq > ?
        AND status = 'ready' AND NOT attempt AND snapshot IS NOT NULL ORDER BY seq LIMIT ?
    """
    return events.select(inbox, clauses, head.chat, head.seq, limit)


def end_backoff(inbox: Inbox, longest: float, limit: int) -> int:
    """Make the events claimable whose wait is over, and return their number.

    They go to the back of their employee's queue, so that retries do not outrank new messages.
    A wait of more than `longest` seconds is ended too: it can only come from a clock that was set back.
    """
    inbox.db.execute(
        f"UPDATE ingress_events SET retry_at = NULL, updated_at = ?1 WHERE seq IN ({_BACKOFF_OVER} LIMIT ?3)",
        (inbox.now, longest, limit),
    )
    return inbox.db.changes()


def any_backoff_over(inbox: Inbox, longest: float) -> bool:
    return inbox.has_row(f"{_BACKOFF_OVER} LIMIT 1", inbox.now, longest)
