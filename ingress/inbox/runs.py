"""Consent: nothing runs a second time without a record of who allowed it."""

import uuid
from typing import Any, Literal, NamedTuple

from ingress.inbox import answers, claims, events
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

MAX_REPEATS = 2


class Consent(NamedTuple):
    action: Literal["close", "retry", "rerun", "resend", "repeat"]
    actor: str
    note: str
    confirmed_duplicate_risk: bool = False
    provider_receipt: str | None = None


def close(inbox: Inbox, event: Event, consent: Consent) -> Event:
    _record(inbox, event, consent, None)
    inbox.wake(event.lane)
    return events.move(inbox, event, "closed", "operator_closed")


def requeue(inbox: Inbox, event: Event, consent: Consent) -> Event:
    """Put a parked event back in its place in line, as a new run."""
    if consent.action == "rerun":
        answers.drop(inbox, event.seq)
    elif answer := answers.get(inbox, event.seq):
        answers.put(inbox, answer._replace(in_flight=None, tries=0, lease=None, outcome=None))
    inbox.wake(event.lane)
    return events.move(inbox, event, "ready", repeats=None, **_new_run(inbox, event, consent))


def repeat(inbox: Inbox, event: Event, failure: Outcome) -> bool:
    """Run a failed turn again under safe_to_repeat, if that consent is not used up."""
    if not event.repeats:
        return False
    consent = Consent("repeat", "safe_to_repeat", failure.reason or "", confirmed_duplicate_risk=True)
    columns = _new_run(inbox, event, consent)
    # A rerun's repeat is still a rerun: it keeps that run's way of replying.
    columns["run_action"] = event.run_action or "repeat"
    claims.settle(inbox, event, failure._replace(status="ready"), repeats=event.repeats - 1, **columns)
    inbox.wake(event.lane)
    return True


def _new_run(inbox: Inbox, event: Event, consent: Consent) -> dict[str, Any]:
    _record(inbox, event, consent, run_id := str(uuid.uuid4()))
    return {"later_run_id": run_id, "run_action": consent.action, "failures": 0}


def _record(inbox: Inbox, event: Event, consent: Consent, run_id: str | None) -> None:
    inbox.db.execute(
        """
        INSERT INTO ingress_resolutions (
            seq, run_id, from_status, from_reason, at,
            action, actor, note, confirmed_duplicate_risk, provider_receipt)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        """,
        (event.seq, run_id, event.status, event.reason, inbox.now, *consent),
    )
