"""Taking an event, holding it under a lease, and recording how the attempt ended."""

import bisect
from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from ingress.inbox import answers, events, merging, payloads, unsend
from ingress.inbox.answers import Answer
from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.payloads import Payload
from ingress.inbox.states import PARKED, Lane, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock

LEASE_SECONDS = 90
RENEW_SECONDS = 20
# Seconds from receipt to delivery, tallied as "answered_within:<bucket>".
ANSWER_BUCKETS = (0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 120, 300, 1800, float("inf"))

_CLAIMABLE = """
    WHERE lane = ? AND status = 'ready' AND (head OR NOT queued) AND snapshot IS NOT NULL AND retry_at IS NULL
"""
_WITH_CONTENT = f"""
    SELECT {COLUMNS}, p.event, p.merged, a.seq IS NOT NULL
    FROM ingress_events e LEFT JOIN ingress_payload p USING (seq) LEFT JOIN ingress_answers a USING (seq)
    WHERE e.seq = ?
"""
_DUE = """
    SELECT seq FROM ingress_events WHERE retry_at <= ?1
    UNION ALL SELECT seq FROM ingress_events WHERE retry_at > ?1 + ?2
"""


class Outcome(NamedTuple):
    """How an attempt ended. `ready` means that it will be tried again, after `retry_in` seconds."""

    status: Status
    reason: str | None = None
    detail: str | None = None
    delivered_via: str | None = None
    provider_receipt: str | None = None
    retry_in: float = 0
    # Where sending stopped, if it has not finished.
    answer: Answer | None = None
    progress: dict[str, int] | None = None
    # The body of LINE's last response, for a forwarded bot.
    response: bytes = b""


def claimable(inbox: Inbox, lane: Lane, limit: int) -> list[int]:
    """The events that are next in line, oldest first. Blocked events cost nothing here."""
    query = f"SELECT seq FROM ingress_events INDEXED BY events_claimable {_CLAIMABLE} ORDER BY seq LIMIT ?"
    return [seq for (seq,) in inbox.db.execute(query, (lane, limit))]


def any_claimable(inbox: Inbox, lane: Lane) -> bool:
    return bool(claimable(inbox, lane, 1))


def load(inbox: Inbox, seq: int) -> tuple[Event, Payload | None, Answer | None]:
    """The event, with its payload and its saved answer if it has them. Raises Damaged."""
    row = inbox.db.execute(_WITH_CONTENT, (seq,)).get
    event, (stored, merged, has_answer) = Event._make(row[:WIDTH]), row[WIDTH:]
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


def take(inbox: Inbox, event: Event, status: Status, lease: int, **columns: Any) -> Event:
    """Begin an attempt."""
    until = clock.steady() + LEASE_SECONDS
    return events.move(
        inbox, event, status, lease=lease, lease_until=until, attempt=event.attempt + 1, **columns
    )


def renew(inbox: Inbox, lease: int, seqs: Collection[int]) -> None:
    inbox.db.execute(
        "UPDATE ingress_events SET lease_until = ?"
        " WHERE seq IN (SELECT value FROM json_each(?)) AND lease = ?",
        (clock.steady() + LEASE_SECONDS, orjson.dumps(list(seqs)).decode(), lease),
    )


def settle(inbox: Inbox, event: Event, outcome: Outcome, **columns: Any) -> Event:
    """End the attempt, with its receipt. Raises Stale."""
    if outcome.status == "ready":
        columns.setdefault("failures", event.failures + 1)
        columns["retry_at"] = inbox.now + outcome.retry_in if outcome.retry_in else None
        # An hour's outage is one line of the event's story, not sixty.
        inbox.db.execute(
            "DELETE FROM ingress_attempts WHERE seq = ? AND attempt = ? AND later_run_id IS ?"
            " AND status = 'ready' AND reason = ?",
            (event.seq, event.attempt - 1, event.later_run_id, outcome.reason),
        )
    settled = events.move(inbox, event, outcome.status, outcome.reason, **columns)
    if outcome.answer and outcome.status != "completed":
        if outcome.answer.verdict and outcome.status != "ready":
            answers.drop(inbox, event.seq)
        else:
            answers.put(inbox, outcome.answer)
    if outcome.status in (*PARKED, "ready") and answers.is_tainted(inbox, event):
        settled = unsend.drop_answer(inbox, settled)
    progress = orjson.dumps(outcome.progress).decode() if outcome.progress else None
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (event.seq, event.attempt, event.later_run_id, event.updated_at, inbox.now, *outcome[:5], progress),
    )
    if outcome.status == "completed" and outcome.delivered_via:
        seconds = max(0, inbox.now - event.received_at)
        inbox.tallies[f"delivered:{outcome.delivered_via}"] += 1
        inbox.tallies[f"answered_within:{ANSWER_BUCKETS[bisect.bisect_left(ANSWER_BUCKETS, seconds)]}"] += 1
        inbox.tallies["answer_seconds"] += seconds
    return settled


def give_back(inbox: Inbox, event: Event, outcome: Outcome) -> Event:
    """End an attempt whose turn never started."""
    answers.untaint(inbox, event)
    # In a later run the merged messages have been through a turn, and stay with their leader.
    return settle(inbox, event if event.run_action else merging.release(inbox, event), outcome)


def relay(inbox: Inbox, answer: Answer, outcome: Outcome) -> None:
    """Leave the outcome of a forwarded bot's reply for whoever ends the turn."""
    answers.put(inbox, (outcome.answer or answer)._replace(lease=None, outcome=orjson.dumps(outcome[:6])))


def relayed(answer: Answer) -> Outcome:
    return Outcome(*orjson.loads(answer.outcome or b""))._replace(answer=answer._replace(outcome=None))


def end_backoff(inbox: Inbox, longest: float, limit: int) -> int:
    """Make events claimable whose wait is over. A wait beyond `longest` comes from a clock stepped back."""
    inbox.db.execute(
        f"UPDATE ingress_events SET retry_at = NULL WHERE seq IN ({_DUE} LIMIT ?3)",
        (inbox.now, longest, limit),
    )
    return inbox.db.changes()


def any_backoff_over(inbox: Inbox, longest: float) -> bool:
    return inbox.db.execute(f"{_DUE} LIMIT 1", (inbox.now, longest)).get is not None
