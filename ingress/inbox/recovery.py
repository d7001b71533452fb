"""What becomes of an event whose worker died, lost its lease or met a fault."""

from collections.abc import Collection

import orjson

from ingress.inbox import answers, attempts, events, isolation
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock

_MAX_FAULTS = 5


def abandoned(inbox: Inbox, live_leases: Collection[int], *, expiry: bool = True) -> list[int]:
    """Running events whose process is dead. With `expiry`, also those whose lease has expired."""
    query = """
        SELECT seq FROM ingress_events WHERE status != 'completed' AND status IN ('claimed', 'dispatching')
            AND (lease_until < ? OR lease NOT IN (SELECT value FROM json_each(?)))
    """
    return inbox.column(query, clock.steady() if expiry else 0, orjson.dumps(list(live_leases)).decode())


def recover(inbox: Inbox, live_leases: Collection[int], *, expiry: bool = True) -> None:
    def recover_one(seq: int) -> None:
        if event := events.get(inbox, seq):
            cause = Reason.LEASE_EXPIRED if event.lease in live_leases else Reason.WORKER_LOST
            attempts.record(inbox, event, interrupted(inbox, event, cause))
            inbox.wake(event.lane)

    isolation.for_each(inbox, abandoned(inbox, live_leases, expiry=expiry), recover_one)


def record_fault(inbox: Inbox, seq: int, lease: int) -> None:
    """After an exception in our own code, try the event again. If that keeps happening, park it."""
    if (event := events.get(inbox, seq)) is None or event.lease != lease:
        return
    if event.failures < _MAX_FAULTS:
        outcome = interrupted(inbox, event, Reason.INTERNAL_ERROR, retry_in=1 << event.failures)
    else:
        status = Status.UNCERTAIN if event.status is Status.DISPATCHING else Status.FAILED_BEFORE_DISPATCH
        outcome = Outcome(status, Reason.INTERNAL_ERROR)
    attempts.record(inbox, event, outcome)


def interrupted(inbox: Inbox, event: Event, cause: Reason, retry_in: float = 0) -> Outcome:
    """The outcome of an attempt that was cut off. It depends on how far the last commit had come."""
    if answer := answers.get(inbox, event.seq):
        if outcome := attempts.reply_outcome(answer):
            return outcome
        if answer.in_flight == "pickup":
            return Outcome(Status.UNCERTAIN, Reason.REPLY_DELIVERY_UNCERTAIN, cause)
        # The turn is over. Sending again is safe, because the same token or retry key is used.
        return Outcome(Status.READY, Reason.DELIVERY_INTERRUPTED, cause, retry_in=retry_in)
    if event.status is Status.CLAIMED:
        return Outcome(Status.READY, cause, retry_in=retry_in, turn_started=False)
    return Outcome(Status.UNCERTAIN, cause, repeat=bool(event.repeats))
