"""A forwarded bot's reply becomes its run's saved answer."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ingress.delivery.courier import Courier
from ingress.inbox import alert_queue, answers, claims, events, lookup, tokens
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.store import Inbox


class Spent(Exception):
    """The run has its answer already, or may no longer have one."""


async def deliver(courier: Courier, credential: str, token: str, body: Mapping[str, Any]) -> Outcome | None:
    """None if we never forwarded that token. Raises Spent, or Unavailable if the answer was not saved."""
    lease = courier.writer.seat.lease
    saved = await courier.writer.submit(
        partial(_save, lease=lease, credential=credential, token=token, body=body)
    )
    if isinstance(saved, Spent):
        raise saved
    if saved is None:
        return None
    event, answer = saved
    try:
        outcome = await courier.deliver(event, answer)
        await courier.writer.insist(partial(_record, event=event, answer=answer, outcome=outcome))
    except Stale:
        # The turn's worker died meanwhile, and the saved answer has gone back in line.
        return Outcome("ready")
    return outcome


def is_malformed(ended: Outcome | Event) -> bool:
    return ended.reason in ("reply_rejected", "push_rejected")


def _save(
    inbox: Inbox, lease: int, credential: str, token: str, body: Mapping[str, Any]
) -> tuple[Event, Answer] | Spent | None:
    if (event := tokens.forwarded_with(inbox, credential, token)) is None:
        return None
    # LINE leaves the token of a malformed reply unused, and a bot may count on that to send a plainer one.
    earlier = answers.get(inbox, event.seq)
    malformed = earlier and is_malformed(claims.relayed(earlier) if earlier.outcome else event)
    if (event.replied and not malformed) or event.status in (
        "closed",
        "quarantined",
        "failed_before_dispatch",
    ):
        return Spent()
    answer = Answer.of(event, token, body)
    if event.status == "dispatching":
        # The bot is still handling the event, so the next one must go on waiting for the worker.
        event, answer = events.amend(inbox, event, replied=True), answer._replace(lease=lease)
    else:
        # A completed event has left its place in line. Any other keeps it.
        head = lookup.head(inbox, event.chat) if event.status in ("ready", "uncertain") else None
        queued = head is not None and head.seq == event.seq
        event = claims.take(inbox, event, "dispatching", lease, replied=True, queued=queued)
        alert_queue.withdraw(inbox, event.seq, "forwarded_late")
    answers.put(inbox, answer)
    return event, answer


def _record(inbox: Inbox, event: Event, answer: Answer, outcome: Outcome) -> None:
    if answer.lease:
        answers.hold(inbox, event)
        claims.relay(inbox, answer, outcome)
    else:
        claims.settle(inbox, event, outcome)
        inbox.wake(event.lane)
