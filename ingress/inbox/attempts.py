"""An attempt is one worker's work on an event, under a lease. This begins one, and records its end."""

import bisect
from collections.abc import Collection
from typing import Literal, NamedTuple, Unpack

import orjson

from ingress.inbox import answers, merging, runs, unsend, updates
from ingress.inbox.answers import Answer
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, REASON_BY_CODE, STATUS_BY_CODE, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.updates import Columns
from ingress.platform import clock

LEASE_SECONDS = 90
RENEW_SECONDS = 20
# Seconds from an event's arrival to its answer's delivery, tallied as "answered_within:<bucket>".
ANSWER_BUCKETS = (0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 120, 300, 1800, float("inf"))
# The fields of an Outcome that are stored with a forwarded bot's reply.
_STORED = ("status", "reason", "detail", "delivered_via", "provider_receipt", "retry_in")
_INSERT = """
    INSERT OR REPLACE INTO ingress_attempts (
        seq, attempt, later_run_id, started_at, finished_at,
        status, reason, detail, delivered_via, provider_receipt, progress)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""


class Outcome(NamedTuple):
    """How an attempt ended. READY means that the event is tried again, after `retry_in` seconds."""

    status: Status
    reason: Reason | None = None
    detail: str | None = None
    delivered_via: str | None = None
    provider_receipt: str | None = None
    retry_in: float = 0
    # False if the turn provably had no effect: the runtime never saw the event, or is a model without tools.
    turn_started: bool = True
    # Whether a failed turn is to run again, under the consent of `safe_to_repeat`.
    repeat: bool = False
    # False in an outage, which is not the event's fault.
    spends_repeat: bool = True
    # The event's new count of failures in a row, if that is not simply one more.
    failures: int | None = None
    # The answer as sending left it, if sending has not finished.
    answer: Answer | None = None
    # How many progress notices were sent, failed, and so on.
    progress: dict[str, int] | None = None
    # The body of LINE's last response, for a forwarded bot.
    response: bytes = b""


def begin(
    inbox: Inbox,
    event: Event,
    status: Literal[Status.CLAIMED, Status.DISPATCHING],
    lease: int,
    /,
    **columns: Unpack[Columns],
) -> Event:
    """Take the event under a lease. While it is CLAIMED, it can safely start again after a crash."""
    columns["attempt"] = event.attempt + 1
    columns["lease"], columns["lease_until"] = lease, clock.steady() + LEASE_SECONDS
    return updates.move(inbox, event, status, None, None, **columns)


def dispatch(inbox: Inbox, claimed: Event) -> Event:
    """The turn or the answer of a claimed event is about to start."""
    return updates.move(inbox, claimed, Status.DISPATCHING)


def renew(inbox: Inbox, lease: int, seqs: Collection[int]) -> None:
    inbox.db.execute(
        "UPDATE ingress_events SET lease_until = ?"
        " WHERE seq IN (SELECT value FROM json_each(?)) AND lease = ?",
        (clock.steady() + LEASE_SECONDS, orjson.dumps(list(seqs)).decode(), lease),
    )


def record(inbox: Inbox, event: Event, outcome: Outcome, *, keep_message_id: bool = False) -> Event:
    """End the attempt: move the event, and store the receipt. Raises Stale.

    With `keep_message_id`, an unsend still finds the event after it is completed.
    """
    columns: Columns = {"message_id": event.message_id} if keep_message_id else {}
    if not outcome.turn_started:
        event = _undo_preparation(inbox, event)
    if outcome.repeat:
        columns |= runs.repeat(inbox, event, outcome.reason, spend=outcome.spends_repeat)
        outcome = outcome._replace(status=Status.READY)
    if outcome.status is Status.READY:
        if outcome.failures is not None:
            columns["failures"] = outcome.failures
        columns.setdefault("failures", event.failures + 1)
        columns["retry_at"] = inbox.now + outcome.retry_in if outcome.retry_in else None
    moved = updates.move(inbox, event, outcome.status, outcome.reason, outcome.detail, **columns)
    _keep_answer(inbox, outcome)
    if (moved.status in PARKED or moved.status is Status.READY) and answers.may_quote_unsent(inbox, event):
        moved = unsend.drop_answer(inbox, moved)
    _store_receipt(inbox, event, outcome)
    return moved


def delivered_via(inbox: Inbox, event: Event) -> str | None:
    """The route by which LINE accepted the answer of the event's present run, if it did."""
    query = """
        SELECT max(delivered_via) FROM ingress_attempts
        WHERE seq = ? AND later_run_id IS ? AND status = 'completed'
    """
    route: str | None = inbox.db.execute(query, (event.seq, event.later_run_id)).get
    return route


def store_reply_outcome(inbox: Inbox, answer: Answer, outcome: Outcome) -> None:
    """A forwarded bot has replied while its turn is running. Leave the outcome for whoever ends the turn."""
    stored = orjson.dumps({name: getattr(outcome, name) for name in _STORED})
    answers.put(inbox, (outcome.answer or answer)._replace(lease=None, outcome=stored))


def reply_outcome(answer: Answer) -> Outcome | None:
    """The outcome that `store_reply_outcome` saved, if there is one."""
    if not answer.outcome:
        return None
    fields = orjson.loads(answer.outcome)
    fields.update(status=STATUS_BY_CODE[fields["status"]], reason=REASON_BY_CODE.get(fields["reason"]))
    return Outcome(**fields, answer=answer._replace(outcome=None))


def _undo_preparation(inbox: Inbox, event: Event) -> Event:
    answers.clear_unsent(inbox, event)
    # In a later run the merged messages have already been through a turn, so they stay with their leader.
    return event if event.run_action else merging.unmerge(inbox, event)


def _keep_answer(inbox: Inbox, outcome: Outcome) -> None:
    if not outcome.answer or outcome.status is Status.COMPLETED:
        return
    if outcome.answer.failure_reason and outcome.status is not Status.READY:
        # An apology is not an answer that an operator should be able to resend.
        answers.drop(inbox, outcome.answer.seq)
    else:
        answers.put(inbox, outcome.answer)


def _store_receipt(inbox: Inbox, event: Event, outcome: Outcome) -> None:
    if outcome.status is Status.READY:
        # Of several attempts in a row that end the same way, only the latest is kept.
        inbox.db.execute(
            "DELETE FROM ingress_attempts WHERE seq = ? AND attempt = ? AND later_run_id IS ?"
            " AND status = 'ready' AND reason = ?",
            (event.seq, event.attempt - 1, event.later_run_id, outcome.reason),
        )
    progress = orjson.dumps(outcome.progress).decode() if outcome.progress else None
    attempt = (event.seq, event.attempt, event.later_run_id, event.updated_at, inbox.now)
    result = (outcome.status, outcome.reason, outcome.detail, outcome.delivered_via, outcome.provider_receipt)
    inbox.db.execute(_INSERT, (*attempt, *result, progress))
    if outcome.status is Status.COMPLETED and outcome.delivered_via:
        seconds = max(0, inbox.now - event.waiting_since)
        inbox.tallies[f"delivered:{outcome.delivered_via}"] += 1
        inbox.tallies[f"answered_within:{ANSWER_BUCKETS[bisect.bisect_left(ANSWER_BUCKETS, seconds)]}"] += 1
        inbox.tallies["answer_seconds"] += seconds
