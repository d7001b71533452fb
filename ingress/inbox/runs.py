"""Consent: an event runs a second time only with a record of who allowed it."""

import uuid
from typing import Literal, NamedTuple

from ingress.inbox import answers, payloads, tokens, updates
from ingress.inbox.events import Event, RunAction
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.updates import Columns

MAX_REPEATS = 2


class Consent(NamedTuple):
    action: RunAction | Literal["close"]
    actor: str
    note: str
    confirmed_duplicate_risk: bool = False
    provider_receipt: str | None = None


def close(inbox: Inbox, event: Event, consent: Consent) -> Event:
    _store(inbox, event, consent, None)
    inbox.wake(event.lane)
    return updates.move(inbox, event, Status.CLOSED, Reason.OPERATOR_CLOSED)


def requeue(inbox: Inbox, event: Event, consent: Consent) -> Event:
    """Put a parked event back in its place in line, as a new run."""
    if consent.action in ("rerun", "release", "replay"):
        answers.drop(inbox, event.seq)
    elif answer := answers.get(inbox, event.seq):
        answers.put(inbox, answer._replace(in_flight=None, tries=0, lease=None, outcome=None))
    # An earlier pickup button is forgotten: the customer may have tapped it without result, and will not try
    # again.
    columns = _new_run(inbox, event, consent) | {
        "repeats": None,
        "button": None,
        "queued": event.lane == "ordinary",
    }
    return updates.move(inbox, event, Status.READY, None, None, **columns)


def release(
    inbox: Inbox, event: Event, consent: Consent, *, credential: str, agent: str, called: bool, snapshot: str
) -> Event:
    """Like `requeue`, under another snapshot. An answer that was made under the old one is erased."""
    event = updates.amend(inbox, event, credential=credential, agent=agent, called=called, snapshot=snapshot)
    # A bot that had the event before may no longer answer it, unless the event is forwarded again.
    return requeue(inbox, tokens.note_reply(inbox, event), consent)


def prepare_replay(inbox: Inbox, event: Event, payload: Payload) -> Event:
    """Give a completed or parked event its kept text back. It is then put in line with `release`."""
    payloads.put(inbox, event.seq, payload)
    # Its reply token is not tried again. The message id is restored, so that an unsend can find the event.
    message_id = payload.event.message_id or None
    return updates.amend(inbox, event, lane="ordinary", deadline=0, message_id=message_id)


def repeat(inbox: Inbox, event: Event, failure: Reason | None, *, spend: bool) -> Columns:
    """Run again under `safe_to_repeat`. With `spend`, that uses a repeat. Returns the new run's columns."""
    assert event.repeats is not None and event.repeats >= spend
    consent = Consent("repeat", "safe_to_repeat", failure or "", confirmed_duplicate_risk=True)
    # The repeat of an operator's rerun still counts as a rerun, so that its answer is sent the same way.
    return _new_run(inbox, event, consent) | {
        "run_action": event.run_action or "repeat",
        "repeats": event.repeats - spend,
    }


def _new_run(inbox: Inbox, event: Event, consent: Consent) -> Columns:
    assert consent.action != "close"
    _store(inbox, event, consent, run_id := str(uuid.uuid4()))
    inbox.wake(event.lane)
    return {"later_run_id": run_id, "run_action": consent.action, "failures": 0}


def _store(inbox: Inbox, event: Event, consent: Consent, run_id: str | None) -> None:
    inbox.db.execute(
        """
        INSERT INTO ingress_resolutions (
            seq, run_id, from_status, from_reason, at,
            action, actor, note, confirmed_duplicate_risk, provider_receipt)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        """,
        (event.seq, run_id, event.status, event.reason, inbox.now, *consent),
    )
