"""With `keep_payload_days`: each event as it was received, and the start of a bot's response to it."""

from typing import NamedTuple

from ingress.inbox.payloads import Damaged, Payload
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent

RESPONSE_BYTES = 1024

_WITH_MERGED = """
    SELECT seq, event, request FROM ingress_kept
    WHERE seq = ?1 OR seq IN (SELECT seq FROM ingress_events WHERE merged_into = ?1) ORDER BY seq
"""
# Only the front of the table is looked at, since it is in the order of arrival.
_EXPIRED = """
    SELECT seq FROM (SELECT seq FROM ingress_kept ORDER BY seq LIMIT ?2) CROSS JOIN ingress_events USING (seq)
    WHERE received_at < ?1
"""


class BotResponse(NamedTuple):
    status: int
    body: bytes


def add(inbox: Inbox, seq: int, event: LineEvent) -> None:
    inbox.db.execute(
        "INSERT INTO ingress_kept (seq, message_id, event, request) VALUES (?, ?, ?, ?)",
        (seq, event.message_id or None, event.dump(), event.request),
    )


def get(inbox: Inbox, seq: int) -> Payload | None:
    """The event, with the messages that were merged into it. None if it is erased or damaged."""
    try:
        rows = list(inbox.db.execute(_WITH_MERGED, (seq,)))
        parts = [Payload.load(event, None, request).event for _, event, request in rows]
    except (Damaged, UnicodeDecodeError):
        return None
    return Payload(parts[0], parts[1:]) if rows and rows[0][0] == seq else None


def exists(inbox: Inbox, seq: int) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_kept WHERE seq = ?", seq)


def put_response(inbox: Inbox, seq: int, response: BotResponse) -> None:
    """Does nothing if the event is not kept, so a response never outlives its event."""
    inbox.db.execute(
        "UPDATE ingress_kept SET response_status = ?, response = ? WHERE seq = ?",
        (response.status, response.body[:RESPONSE_BYTES], seq),
    )


def response(inbox: Inbox, seq: int) -> BotResponse | None:
    query = "SELECT response_status, response FROM ingress_kept WHERE seq = ? AND response_status IS NOT NULL"
    row = inbox.db.execute(query, (seq,)).get
    return BotResponse(*row) if row else None


def erase_message(inbox: Inbox, chat: str, message_id: str) -> None:
    inbox.db.execute(
        "DELETE FROM ingress_kept AS k"
        " WHERE message_id = ? AND (SELECT chat FROM ingress_events WHERE seq = k.seq) = ?",
        (message_id, chat),
    )


def any_expired(inbox: Inbox, before: float, limit: int) -> bool:
    return inbox.has_row(f"{_EXPIRED} LIMIT 1", before, limit)


def expire(inbox: Inbox, before: float, limit: int) -> None:
    inbox.db.execute(f"DELETE FROM ingress_kept WHERE seq IN ({_EXPIRED})", (before, limit))
