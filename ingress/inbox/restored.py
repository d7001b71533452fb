"""Parks the events of an inbox from a backup, because the original machine may have handled them since."""

from ingress.inbox import approvals, attempts, decisions, edge_links, events, replays, updates
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import RUNNING, Reason, Status
from ingress.inbox.storage.connection import Inbox

# The states in which an event may have been handled, or answered, by the other machine.
AT_RISK = (Status.QUARANTINED, Status.READY, *RUNNING, Status.FAILED_BEFORE_DISPATCH, Status.UNDELIVERED)
_BATCH = 1000


def park(inbox: Inbox, status: Status, after_seq: int) -> tuple[int, int | None]:
    """Park one batch of the events in this state. Returns how many it parked, and the seq to go on after."""
    clauses = f"WHERE status != 'completed' AND status = ? AND seq > ? ORDER BY seq LIMIT {_BATCH}"
    found = events.select(inbox, clauses, status, after_seq)
    return sum(_park_one(inbox, event) for event in found), found[-1].seq if found else None


def void_the_rest(inbox: Inbox) -> None:
    approvals.void_unspent(inbox)
    edge_links.forget_epochs(inbox)
    if replay := replays.running(inbox):
        replays.end(inbox, replay, "cancelled")
    # The users are not told, because the turn may have ended normally on the original machine.
    decisions.void_orphans(inbox)
    # LINE may have shown any of them, so resending one needs the duplicate risk confirmed.
    inbox.db.execute("UPDATE ingress_answers SET in_flight = 'push' WHERE in_flight IS NULL")


def waiting(inbox: Inbox) -> int:
    query = "SELECT sum(events) FROM ingress_counts WHERE status IN ('ready', 'claimed', 'dispatching')"
    return int(inbox.db.execute(query).get)


def _park_one(inbox: Inbox, event: Event) -> bool:
    if event.status is Status.DISPATCHING:
        attempts.record(inbox, event, Outcome(Status.UNCERTAIN, Reason.RESTORED_FROM_BACKUP))
    elif event.status is Status.UNDELIVERED:
        if not (event.reason and event.reason.rule.awaits_token):
            return False
        updates.move(inbox, event, Status.UNDELIVERED, Reason.RESTORED_FROM_BACKUP)
    elif event.status is Status.FAILED_BEFORE_DISPATCH:
        # Its chat had already gone on without it, and keeps going.
        updates.move(inbox, event, Status.QUARANTINED, Reason.RESTORED_FROM_BACKUP, queued=False)
    elif event.status is not Status.QUARANTINED or (event.reason and event.reason.rule.remedy == "retry"):
        updates.move(inbox, event, Status.QUARANTINED, Reason.RESTORED_FROM_BACKUP)
    else:
        inbox.db.execute("UPDATE ingress_events SET restored = 1 WHERE seq = ?", (event.seq,))
        return False
    return True
