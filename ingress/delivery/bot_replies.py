"""A forwarded bot's reply becomes its run's saved answer."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from ingress.delivery.sender import Sender
from ingress.inbox import alert_queue, answers, claims, events, tokens, unsend
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.platform.tasks import spawn


class Spent(Exception):
    """The run has its answer already, or may no longer have one."""


async def deliver(sender: Sender, credential: str, token: str, body: Mapping[str, Any]) -> Outcome | None:
    """None if we never forwarded that token. Raises Spent, or Unavailable if the answer was not saved."""
    # The caller is cancelled when the bot hangs up. The reply must still be sent and its outcome recorded.
    result = await asyncio.shield(spawn(_deliver(sender, credential, token, body)))
    if isinstance(result, Exception):
        raise result
    return result


async def _deliver(
    sender: Sender, credential: str, token: str, body: Mapping[str, Any]
) -> Outcome | Spent | Unavailable | None:
    """Expected errors are returned, since a task that raises is logged as a fault."""
    lease = sender.writer.entry.lease
    try:
        saved = await sender.writer.submit(
            partial(_save, lease=lease, credential=credential, token=token, body=body)
        )
    except Unavailable as error:
        return error
    if saved is None or isinstance(saved, Outcome | Spent):
        return saved
    event, answer = saved
    try:
        outcome = await sender.deliver(event, answer)
        await sender.writer.submit_with_retry(partial(_record, event=event, answer=answer, outcome=outcome))
    except Stale:
        # The turn's worker has died or stopped waiting, and the saved answer has gone back in line.
        return Outcome("ready")
    return outcome


def is_malformed(ended: Outcome | Event) -> bool:
    return ended.reason in ("reply_rejected", "push_rejected")


def _save(
    inbox: Inbox, lease: int, credential: str, token: str, body: Mapping[str, Any]
) -> tuple[Event, Answer] | Outcome | Spent | None:
    """What is to be sent now, or the outcome of a reply that is not."""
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
    if unsend.is_unsent(inbox, event):
        return Outcome("closed", "unsent")
    answer = Answer.of(event, token, body)
    if event.status == "dispatching":
        # The bot is still handling the event, so the next one must go on waiting for the worker.
        event, answer = events.amend(inbox, event, replied=True), answer._replace(lease=lease)
    else:
        # The event takes its place in line again, so that later replies wait if this one is delayed.
        event = claims.take(inbox, event, "dispatching", lease, replied=True, queued=True)
        alert_queue.withdraw(inbox, event.seq, "forwarded_late")
    answers.put(inbox, answer)
    if answers.any_ahead(inbox, event):
        outcome = Outcome("ready", "delivery_retry", "waiting for an earlier reply")
        _record(inbox, event, answer, outcome)
        return outcome
    return event, answer


def _record(inbox: Inbox, event: Event, answer: Answer, outcome: Outcome) -> None:
    if answer.lease:
        answers.hold(inbox, event)
        claims.relay(inbox, answer, outcome)
        if answers.is_tainted(inbox, event):
            answers.withdraw(inbox, event.seq)
    else:
        claims.settle(inbox, event, outcome)
        inbox.wake(event.lane)
