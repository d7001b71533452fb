"""The queries behind what operators see. Each names its index, because there may be a million events."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from ingress.inbox import events
from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.lifecycle import Status
from ingress.inbox.retention import PAYLOAD_SECONDS
from ingress.inbox.storage.connection import Inbox

Row = dict[str, Any]

# The partial index is only used by a query that repeats its condition.
_BY_STATUS = "INDEXED BY events_status WHERE status != 'completed' AND"
_RUNNING = f"{_BY_STATUS} status IN ('claimed', 'dispatching')"
_IN_PERIOD = "received_at >= :since AND received_at < :until AND account = ifnull(:destination, account)"
_FEW = 10_000
_AMONG = "seq IN (SELECT value FROM json_each(?))"
_KEPT = """
    EXISTS (SELECT 1 FROM ingress_payload WHERE seq = e.seq) AS payload,
    (SELECT ifnull(in_flight, '') FROM ingress_answers WHERE seq = e.seq AND failure_reason IS NULL)
        AS answer,
    e.restored
"""


class Period(NamedTuple):
    """When events were received, and by which channel. The defaults leave none out."""

    since: float = 0
    until: float = 1 << 36
    destination: str | None = None


_ALWAYS = Period()


class StoredEvent(NamedTuple):
    """An event, and what is still kept of it."""

    event: Event
    has_payload: bool
    has_answer: bool
    # Whether LINE may have accepted the answer although we got no response.
    in_flight: bool
    # Whether the machine that a backup came from may have released it.
    restored: bool


def counts(inbox: Inbox) -> dict[str, int]:
    found = dict(iter(inbox.db.execute("SELECT * FROM ingress_counts")))
    return {status.value: found[status.value] for status in Status}


def page(
    inbox: Inbox,
    status: str | None,
    reason: str | None,
    before_seq: int,
    limit: int,
    period: Period = _ALWAYS,
) -> list[StoredEvent]:
    """Newest first."""
    clauses = f"{_filter(inbox, status, reason)} AND {_IN_PERIOD} AND seq < :before"
    clauses += " ORDER BY seq DESC LIMIT :limit"
    return list(
        _stored_events(
            inbox, clauses, status=status, reason=reason, before=before_seq, limit=limit, **period._asdict()
        )
    )


def parked(
    inbox: Inbox, status: str, reason: str | None, period: Period, *, with_content: bool
) -> Iterator[StoredEvent]:
    """Oldest first, and read only as far as the caller goes."""
    kept = "AND (payload OR answer IS NOT NULL)" if with_content else ""
    clauses = f"{_filter(inbox, status, reason)} AND {_IN_PERIOD} {kept} ORDER BY seq"
    return _stored_events(inbox, clauses, status=status, reason=reason, **period._asdict())


def count_without_content(
    inbox: Inbox, status: str, reason: str | None, period: Period, before_seq: int
) -> int:
    """How many events `parked` leaves out when it is asked for those with content."""
    query = f"""
        SELECT count(*) FROM (
            SELECT {_KEPT} FROM ingress_events e {_filter(inbox, status, reason)} AND {_IN_PERIOD}
            AND seq < :before AND NOT (payload OR answer IS NOT NULL))
    """
    values = {"status": status, "reason": reason, "before": before_seq, **period._asdict()}
    return int(inbox.db.execute(query, values).get)


def with_prefix(inbox: Inbox, prefix: str) -> list[StoredEvent]:
    """At most two events whose id starts with the prefix, which is enough to tell whether it is unique."""
    return list(_stored_events(inbox, "WHERE id >= :prefix AND id < :prefix || 'g' LIMIT 2", prefix=prefix))


def revision(inbox: Inbox, ingress_id: str) -> int | None:
    found: int | None = inbox.db.execute(
        "SELECT revision FROM ingress_events WHERE id = ?", (ingress_id,)
    ).get
    return found


def head(inbox: Inbox, chat: str) -> Event | None:
    return events.first(inbox, "WHERE chat = ? AND head", chat)


def in_line(inbox: Inbox, chat: str, after_seq: int = 0, before_seq: int = 1 << 62) -> int:
    query = """
        SELECT count(*) FROM ingress_events INDEXED BY events_blocking
        WHERE chat = ? AND blocking AND seq > ? AND seq < ?
    """
    return int(inbox.db.execute(query, (chat, after_seq, before_seq)).get)


def unfinished(inbox: Inbox, chat: str, limit: int) -> list[Event]:
    """The newest events of the chat's line, with the parked ones that have been taken out of it."""
    clauses = """WHERE seq IN (
        SELECT seq FROM ingress_events INDEXED BY events_blocking WHERE chat = ?1 AND blocking
        UNION SELECT seq FROM ingress_events INDEXED BY events_unblocked
        WHERE chat = ?1 AND NOT queued AND (status = 'uncertain' OR status = 'quarantined')
        ORDER BY seq DESC LIMIT ?2)"""
    return events.select(inbox, clauses, chat, limit)


def any_in_line_for_another(inbox: Inbox, chat: str, agent: str) -> bool:
    """Whether an event of this chat is waiting for, or running with, any other employee."""
    clauses = "INDEXED BY events_blocking WHERE chat = ? AND blocking AND agent != ? LIMIT 1"
    return bool(events.select(inbox, clauses, chat, agent))


def oldest_ready(inbox: Inbox) -> Event | None:
    return events.first(inbox, f"{_BY_STATUS} status = 'ready' ORDER BY seq LIMIT 1")


def blocked(inbox: Inbox, limit: int) -> tuple[int, list[Event]]:
    """How many chats are blocked until an operator acts, and the oldest events that block them."""
    # Use the index with fewer rows to read: that of the parked events, or that of all chats' heads.
    found = counts(inbox)
    few_parked = found[Status.UNCERTAIN] + found[Status.QUARANTINED] <= max(_FEW, found[Status.READY])
    source = _BY_STATUS if few_parked else "INDEXED BY events_head WHERE"
    clauses = f"{source} head AND status IN ('uncertain', 'quarantined')"
    count = inbox.db.execute(f"SELECT count(*) FROM ingress_events {clauses}").get
    return count, events.select(inbox, f"{clauses} ORDER BY +seq LIMIT ?", limit)


def stuck(inbox: Inbox, before: float) -> dict[str, tuple[int, str | None]]:
    """The chats in which a message has been waiting since `before`, with the seq and reason of their head."""
    query = """
        SELECT chat, seq, reason FROM ingress_events h INDEXED BY events_head WHERE head AND (
            SELECT iif(run_action = 'replay', updated_at, received_at)
            FROM ingress_events INDEXED BY events_blocking
            WHERE chat = h.chat AND blocking AND NOT running ORDER BY seq LIMIT 1) < ?
        ORDER BY +seq
    """
    return {chat: (seq, reason) for chat, seq, reason in inbox.db.execute(query, (before,))}


def running(inbox: Inbox) -> list[Event]:
    return events.select(inbox, _RUNNING)


def turns_running(inbox: Inbox) -> int:
    return int(inbox.db.execute(f"SELECT count(*) FROM ingress_events {_RUNNING}").get)


def attempts(inbox: Inbox, seqs: Sequence[int], limit: int = -1) -> list[Row]:
    """The latest attempts of these events, newest first."""
    query = f"""
        SELECT e.id AS ingress_id, a.attempt, ifnull(a.later_run_id, e.id) AS run_id, started_at, finished_at,
            a.status, a.reason, a.detail, delivered_via, provider_receipt, progress
        FROM ingress_attempts a JOIN ingress_events e USING (seq)
        WHERE {_AMONG} ORDER BY seq DESC, a.attempt DESC LIMIT ?
    """
    return _rows(inbox, query, orjson.dumps(seqs).decode(), limit)


def resolutions(inbox: Inbox, seq: int | None = None, limit: int = -1) -> list[Row]:
    """The recorded consents and closes of one event, or of all events. Newest first."""
    query = f"""
        SELECT e.id AS ingress_id, action, run_id, actor, note, confirmed_duplicate_risk, provider_receipt,
            from_status, from_reason, at
        FROM ingress_resolutions r CROSS JOIN ingress_events e USING (seq)
        WHERE {"seq = ?1" if seq else "?1 IS NULL"} ORDER BY r.id DESC LIMIT ?2
    """
    return _rows(inbox, query, seq, limit)


def decision(inbox: Inbox, event: Event) -> Row | None:
    """The request that a decision event named, with its present status."""
    query = """
        SELECT request_id, result, d.kind AS request_kind, d.status AS request_status,
            asker.id AS request_ingress_id, asker.chat = ? AND asker.sender = ? AS same_user
        FROM ingress_decision_events n
            LEFT JOIN ingress_decisions d ON d.id = request_id
            LEFT JOIN ingress_events asker ON asker.seq = d.seq
        WHERE n.seq = ?
    """
    return next(iter(_rows(inbox, query, event.chat, event.sender, event.seq)), None)


def _filter(inbox: Inbox, status: str | None, reason: str | None) -> str:
    terms = " AND ".join(
        [*(["status = :status"] if status else []), *(["reason = :reason"] if reason else [])]
    )
    count = counts(inbox)[status] if status else None
    if count == 0:
        return "WHERE 0"
    if count and status != Status.COMPLETED and (not reason or count < _FEW):
        return f"{_BY_STATUS} {terms}"
    return f"INDEXED BY events_reason WHERE {terms}" if reason else f"WHERE {terms or 1}"


def _stored_events(inbox: Inbox, clauses: str, **values: Any) -> Iterator[StoredEvent]:
    for row in inbox.db.execute(f"SELECT {COLUMNS}, {_KEPT} FROM ingress_events e {clauses}", values):
        event, (payload, answer, restored) = Event.of(row), row[WIDTH:]
        # Expired text is not deleted while the service is stopped, so it is left out here.
        fresh = event.received_at >= inbox.now - PAYLOAD_SECONDS
        yield StoredEvent(
            event, fresh and bool(payload), fresh and answer is not None, bool(answer), bool(restored)
        )


def _rows(inbox: Inbox, query: str, *values: Any) -> list[Row]:
    cursor = inbox.db.execute(query, values)
    return [
        {name: cell for (name, _), cell in zip(cursor.get_description(), row, strict=True)} for row in cursor
    ]
