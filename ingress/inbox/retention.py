"""Erases what has expired. Each pass handles at most `limit` rows, so webhooks get the lock in between."""

from ingress.inbox import activity, answers, events, merging, payloads, transitions, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import FINISHED, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short

DAY = 86400
PAYLOAD_SECONDS = DAY
_TRAFFIC_SECONDS = 2 * DAY


def expired_payloads(inbox: Inbox, limit: int) -> list[Event]:
    """Events whose payload or saved answer is over 24 hours old. A running event keeps them until it ends."""
    # A replayed event that is waiting for its turn has its text for as long as keep_payload_days allows.
    old = """
        CROSS JOIN ingress_events e USING (seq) WHERE received_at < ?1 AND NOT running AND NOT (
            status = 'ready' AND run_action IS 'replay' AND seq IN (SELECT seq FROM ingress_kept))
    """
    # Only the first rows of each table are read, because the rows are in the order of arrival.
    front = "(SELECT seq FROM {} ORDER BY seq LIMIT ?2 * 4)"
    query = " UNION ".join(
        f"SELECT seq FROM {front.format(table)} {old}" for table in ("ingress_payload", "ingress_answers")
    )
    return events.select(inbox, f"WHERE seq IN ({query} LIMIT ?2)", inbox.now - PAYLOAD_SECONDS, limit)


def expire_payloads(inbox: Inbox, limit: int) -> int:
    found = expired_payloads(inbox, limit)
    for event in found:
        if event.status is Status.READY:
            updates.move(inbox, event, Status.QUARANTINED, Reason.PAYLOAD_RETENTION_EXPIRED)
        elif event.reason is Reason.AWAITING_PICKUP:
            transitions.withhold(inbox, event, Reason.PICKUP_EXPIRED)
        else:
            # The possible actions on the event have changed. A new revision voids any approval for it.
            updates.amend(inbox, event, revision=event.revision + 1)
        payloads.drop(inbox, event.seq)
        answers.drop(inbox, event.seq)
    if uncollected := [short(event.id) for event in found if event.reason is Reason.AWAITING_PICKUP]:
        activity.add(
            inbox, "channel_ingress_pickup_expired", count=len(uncollected), ingress_ids=uncollected[:5]
        )
    return len(found)


def delete_finished(inbox: Inbox, before: float, after_seq: int, limit: int) -> int | None:
    """Delete the old, finished events in one batch.

    Returns the seq to go on after, or None when it is done.
    """
    found = events.select(inbox, "WHERE seq > ? ORDER BY seq LIMIT ?", after_seq, limit)
    for event in found:
        if event.updated_at >= before or event.status is Status.MERGED:
            continue
        if event.status in (Status.UNDELIVERED, Status.FAILED_BEFORE_DISPATCH):
            event = updates.move(inbox, event, Status.CLOSED, Reason.RETENTION_CLOSED)
        if event.status in FINISHED:
            # Merged events are deleted together with their leader, because they shared its turn.
            gone = [event, *merging.merged_into(inbox, event.seq)]
            inbox.db.executemany("DELETE FROM ingress_events WHERE seq = ?", [(one.seq,) for one in gone])
    return found[-1].seq if any(event.received_at < before for event in found) else None


def tidy(inbox: Inbox, before: float) -> None:
    """Delete the expired rows of the small tables."""
    minute = int((inbox.now - _TRAFFIC_SECONDS) // 60)
    for statement, value in (
        # These are kept for an extra hour, so that a late snapshot still finds its armed call.
        ("DELETE FROM ingress_armed_calls WHERE expires_at < ?", inbox.now - 3600),
        ("DELETE FROM ingress_throttles WHERE expires_at < ?", inbox.now),
        ("DELETE FROM ingress_pairing_codes WHERE expires_at < ?", inbox.now),
        ("DELETE FROM ingress_unsent_runs WHERE expires_at < ?", inbox.now),
        ("DELETE FROM ingress_turns WHERE at < ?", inbox.now - 3600),
        ("DELETE FROM ingress_unsent WHERE erased AND at < ?", min(before, inbox.now - DAY)),
        ("DELETE FROM ingress_replays WHERE finished_at < ?", before),
        ("DELETE FROM ingress_activity WHERE at < ?", before),
        # Old tallies are added to minute 0 before they are deleted, so that the counters never fall.
        (
            """
            INSERT INTO ingress_traffic SELECT 0, name, sum(amount) FROM ingress_traffic
            WHERE minute BETWEEN 1 AND ? GROUP BY name
            ON CONFLICT DO UPDATE SET amount = amount + excluded.amount
            """,
            minute,
        ),
        ("DELETE FROM ingress_traffic WHERE minute BETWEEN 1 AND ?", minute),
    ):
        inbox.db.execute(statement, (value,))
