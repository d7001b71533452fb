"""What becomes of an event whose holder died or lost its lease."""

from collections.abc import Collection

import orjson

from ingress.inbox import answers, claims, events, isolation, runs
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock

_FAULTS = 5


def abandoned(inbox: Inbox, live_leases: Collection[int], *, expiry: bool = True) -> list[int]:
    query = """
        SELECT seq FROM ingress_events WHERE status != 'completed' AND status IN ('claimed', 'dispatching')
            AND (lease_until < ? OR lease NOT IN (SELECT value FROM json_each(?)))
    """
    values = (clock.steady() if expiry else 0, orjson.dumps(list(live_leases)).decode())
    return [seq for (seq,) in inbox.db.execute(query, values)]


def recover(inbox: Inbox, live_leases: Collection[int], *, expiry: bool = True) -> None:
    def recover_one(seq: int) -> None:
        if event := events.get(inbox, seq):
            _recover(inbox, event, "lease_expired" if event.lease in live_leases else "worker_lost")
            inbox.wake(event.lane)

    isolation.for_each(inbox, abandoned(inbox, live_leases, expiry=expiry), recover_one)


def give_up(inbox: Inbox, seq: int, lease: int) -> None:
    """After a fault of our own. If it keeps happening, a person has to look."""
    if (event := events.get(inbox, seq)) is None or event.lease != lease:
        return
    if event.failures < _FAULTS:
        _recover(inbox, event, "internal_error", retry_in=1 << event.failures)
    else:
        ran = event.status == "dispatching"
        claims.settle(
            inbox, event, Outcome("uncertain" if ran else "failed_before_dispatch", "internal_error")
        )


def _recover(inbox: Inbox, event: Event, reason: str, retry_in: float = 0) -> None:
    answer = answers.get(inbox, event.seq)
    if answer and answer.outcome:
        claims.settle(inbox, event, claims.relayed(answer))
    elif answer and answer.in_flight == "pickup":
        claims.settle(inbox, event, Outcome("uncertain", "reply_delivery_uncertain", reason))
    elif answer:
        # The turn is over. The same token or retry key makes it safe to send again.
        claims.settle(inbox, event, Outcome("ready", "delivery_interrupted", reason, retry_in=retry_in))
    elif event.status == "claimed":
        claims.settle(inbox, event, Outcome("ready", reason, retry_in=retry_in))
    elif not runs.repeat(inbox, event, outcome := Outcome("uncertain", reason)):
        claims.settle(inbox, event, outcome)
