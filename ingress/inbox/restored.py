"""An inbox that came from a backup. The machine that it came from may have gone on with any of its events."""

from ingress.inbox import approvals, claims, decisions, events
from ingress.inbox.answers import FOR_PICKUP
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event
from ingress.inbox.states import RETRYABLE
from ingress.inbox.storage.connection import Inbox

REASON = "restored_from_backup"
_BATCH = 1000


def hold(inbox: Inbox, status: str, after_seq: int) -> tuple[int, int | None]:
    """One batch of the events in this status. Returns how many it held, and where to go on."""
    clauses = f"WHERE status != 'completed' AND status = ? AND seq > ? ORDER BY seq LIMIT {_BATCH}"
    found = events.select(inbox, clauses, status, after_seq)
    return sum(_hold(inbox, event) for event in found), found[-1].seq if found else None


def void_the_rest(inbox: Inbox) -> None:
    approvals.void_unspent(inbox)
    # Silently: the scheduler would tell each user, about a turn that may have ended well.
    decisions.void_orphans(inbox)
    # LINE may have shown any of them, so resending one needs the duplicate risk confirmed.
    inbox.db.execute("UPDATE ingress_answers SET in_flight = 'push' WHERE in_flight IS NULL")


def waiting(inbox: Inbox) -> int:
    query = "SELECT sum(events) FROM ingress_counts WHERE status IN ('ready', 'claimed', 'dispatching')"
    return int(inbox.db.execute(query).get)


def _hold(inbox: Inbox, event: Event) -> bool:
    if event.status == "dispatching":
        claims.settle(inbox, event, Outcome("uncertain", REASON))
    elif event.status == "undelivered":
        if event.reason not in FOR_PICKUP:
            return False
        events.move(inbox, event, "undelivered", REASON)
    elif event.status != "quarantined" or event.reason in RETRYABLE:
        events.move(inbox, event, "quarantined", REASON)
    else:
        return False
    return True
