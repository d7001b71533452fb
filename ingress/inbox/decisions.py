"""Requests that a running turn puts to its user. Each is decided at most once."""

import uuid
from typing import Literal

from ingress.inbox import events
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

Kind = Literal["approve", "ask"]
Choice = Literal["approved", "denied", "answered"]
Result = Literal["applied", "unknown_request", "no_longer_pending", "wrong_kind"]

EXPIRY_SECONDS = 600
_OPEN = "(d.status = 'pending' OR answer IS NOT NULL)"


def request(inbox: Inbox, event: Event, kind: Kind) -> str:
    events.require_current(inbox, event)
    inbox.db.execute(
        """
        INSERT INTO ingress_decisions (id, seq, revision, kind, created_at, expires_at)
        VALUES (?, ?, ?, ?, ?, ?)
        """,
        (
            request_id := str(uuid.uuid4()),
            event.seq,
            event.revision,
            kind,
            inbox.now,
            inbox.now + EXPIRY_SECONDS,
        ),
    )
    return request_id


def decide(inbox: Inbox, decider: Event, request_id: str, choice: Choice, answer: str) -> Result:
    """Only the user who started the turn decides, and only from the same account and conversation."""
    row = inbox.db.execute(
        """
        SELECT d.kind, d.status = 'pending' AND d.expires_at > ? AND d.revision = e.revision
        FROM ingress_decisions d JOIN ingress_events e USING (seq)
        WHERE d.id = ? AND e.chat = ? AND e.sender = ? AND e.sender != ''
        """,
        (inbox.now, request_id, decider.chat, decider.sender),
    ).get
    result: Result = "applied"
    if row is None:
        result = "unknown_request"
    elif not row[1]:
        result = "no_longer_pending"
    elif choice not in ("denied", "approved" if row[0] == "approve" else "answered"):
        result = "wrong_kind"
    else:
        inbox.db.execute(
            "UPDATE ingress_decisions SET status = ?, answer = ? WHERE id = ?",
            (choice, answer or None, request_id),
        )
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_decision_events VALUES (?, ?, ?)", (decider.seq, request_id, result)
    )
    return result


def exists(inbox: Inbox, request_id: str) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_decisions WHERE id = ?", request_id)


def expire_oldest(inbox: Inbox, keep: int) -> None:
    """Expire the oldest pending requests, so that at most `keep` stay open."""
    inbox.db.execute(
        f"""
        UPDATE ingress_decisions SET expires_at = ?1 WHERE id IN (
            SELECT id FROM ingress_decisions d WHERE {_OPEN} AND status = 'pending' AND expires_at > ?1
            ORDER BY created_at DESC LIMIT -1 OFFSET ?2)
        """,
        (inbox.now, keep),
    )


def is_pending(inbox: Inbox, request_id: str, now: float) -> bool:
    query = "SELECT status = 'pending' AND expires_at > ? FROM ingress_decisions WHERE id = ?"
    return bool(inbox.db.execute(query, (now, request_id)).get)


def collect(inbox: Inbox, request_id: str) -> tuple[str, str]:
    """End the request, and return its status and the user's answer. The stored answer is erased."""
    found = inbox.db.execute("SELECT status, answer FROM ingress_decisions WHERE id = ?", (request_id,)).get
    # The request is gone if its user has been forgotten meanwhile.
    status, answer = found or ("voided", None)
    status = "expired" if status == "pending" else status
    inbox.db.execute(
        "UPDATE ingress_decisions SET status = ?, answer = NULL WHERE id = ?", (status, request_id)
    )
    return status, answer or ""


def orphans(inbox: Inbox) -> list[tuple[str, int, bool]]:
    """Open requests whose run is over: id, event, and whether the user has yet to decide."""
    query = f"""
        SELECT d.id, seq, d.status = 'pending'
        FROM ingress_decisions d CROSS JOIN ingress_events e USING (seq)
        WHERE {_OPEN} AND d.revision != e.revision
    """
    return list(inbox.db.execute(query))


def void_orphans(inbox: Inbox) -> list[Event]:
    """Cancel the open requests whose run is over. Returns the events whose users should be told."""
    told = {}
    for request_id, seq, pending in orphans(inbox):
        inbox.db.execute(
            "UPDATE ingress_decisions SET status = iif(?, 'voided', status), answer = NULL WHERE id = ?",
            (pending, request_id),
        )
        if pending and (event := events.get(inbox, seq)):
            told[seq] = event
    return list(told.values())
