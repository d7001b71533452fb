"""Storing accepted events, and finding those that still lack a snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from ingress.config.copies import Subscription
from ingress.inbox import copies, kept, unsend
from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent, string, table
from ingress.platform import clock
from ingress.platform.digests import chat_id, event_id, short

_INSERT = """
    INSERT OR FAIL INTO ingress_events
        (id, account, conversation, sender, chat, kind, message_id, received_at, updated_at, deadline,
         credential, head)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9, ?10,
            NOT EXISTS (SELECT 1 FROM ingress_events WHERE chat = ?5 AND head))
    ON CONFLICT (id) DO NOTHING
"""
_INSERT_PAYLOAD = "INSERT INTO ingress_payload (seq, event, request) VALUES (last_insert_rowid(), ?, ?)"
_WITHOUT_SNAPSHOT = "FROM ingress_events e INDEXED BY events_without_snapshot"
_LACKS_SNAPSHOT = "snapshot IS NULL AND status = 'ready' AND held_for IS NULL"
_WITH_CONTENT = f"""
    SELECT {COLUMNS}, p.event,
        EXISTS (SELECT 1 FROM ingress_unsent u WHERE u.chat = e.chat AND u.message_id = e.message_id)
    FROM ingress_events e LEFT JOIN ingress_payload p USING (seq) WHERE seq = ?
"""


class Envelope(NamedTuple):
    destination: str
    events: Sequence[tuple[LineEvent, bytes]]
    credential: str
    received_at: float
    account_name: str = ""
    copies: Sequence[Subscription] = ()
    keep_payloads: bool = False


def accept(inbox: Inbox, envelope: Envelope) -> int:
    """Store the envelope's events. Returns how many were new."""
    db, new = inbox.db, 0
    # The `account` column holds LINE's destination, and not the account's name in the settings.
    account, credential, received_at = envelope.destination, envelope.credential, envelope.received_at
    for event, payload in envelope.events:
        ingress_id = event_id(account, event.fields["webhookEventId"])
        chat, kind = chat_id(account, event.conversation), event.kind
        who = (ingress_id, account, event.conversation, event.sender, chat)
        deadline = event.reply_deadline(received_at)
        db.execute(_INSERT, (*who, kind, event.message_id or None, received_at, deadline, credential))
        if not db.changes():
            inbox.log("info", "event_duplicate", ingress_id=short(ingress_id))
            continue
        new += 1
        db.execute(_INSERT_PAYLOAD, (payload, event.request))
        seq = db.last_insert_rowid()
        if envelope.keep_payloads:
            kept.add(inbox, seq, event)
        for subscription in envelope.copies:
            if subscription.covers(envelope.account_name, event.type):
                copies.queue(inbox, subscription.receiver, seq, envelope.account_name, event)
        inbox.log("info", "event_accepted", ingress_id=short(ingress_id), kind=kind)
        # The message is erased here, so that the erasure does not depend on how the unsend event is handled.
        if event.type == "unsend":
            unsend.record(inbox, chat, string(table(event.fields, "unsend"), "messageId"))
    if new:
        inbox.tallies["accepted"] += new
        # After the commit, this wakes a worker's claim loop, or the scheduler if no worker has room.
        inbox.wake("snapshots")
    return new


def due_for_snapshot(inbox: Inbox, limit: int) -> list[int]:
    """Oldest first."""
    query = f"""
        SELECT seq {_WITHOUT_SNAPSHOT}
        WHERE {_LACKS_SNAPSHOT} AND retry_at IS NULL ORDER BY seq LIMIT ?
    """
    return inbox.column(query, limit)


def load(inbox: Inbox, seq: int) -> tuple[Event, LineEvent, bool]:
    """The event, its content, and whether its unsend arrived first. Raises Damaged."""
    row = inbox.db.execute(_WITH_CONTENT, (seq,)).get
    return Event.of(row), Payload.load(row[WIDTH], None).event, row[-1]


def any_untried(inbox: Inbox) -> bool:
    """Whether any event has no snapshot only because nobody has tried to take one yet."""
    query = f"SELECT 1 {_WITHOUT_SNAPSHOT} WHERE {_LACKS_SNAPSHOT} AND reason IS NULL LIMIT 1"
    return inbox.has_row(query)


def any_due_for_snapshot(inbox: Inbox, grace: float) -> bool:
    query = f"""
        SELECT received_at {_WITHOUT_SNAPSHOT}
        WHERE {_LACKS_SNAPSHOT} AND retry_at IS NULL ORDER BY seq LIMIT 1
    """
    oldest = inbox.db.execute(query).get
    # An event with a time in the future was received before the clock was set back, so it is due too.
    return oldest is not None and not 0 <= clock.now() - oldest < grace


def backing_off(inbox: Inbox) -> dict[str, tuple[int, float]]:
    """For each chat, the first event that is waiting to try its snapshot again, and until when."""
    rows = inbox.db.execute(
        f"""
        SELECT chat, min(seq), retry_at {_WITHOUT_SNAPSHOT}
        WHERE {_LACKS_SNAPSHOT} AND retry_at IS NOT NULL GROUP BY chat
        """
    )
    return {chat: (seq, retry_at) for chat, seq, retry_at in rows}
