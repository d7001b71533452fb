"""A forwarded bot's reply becomes its run's saved answer."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from ingress.config.settings import Settings
from ingress.delivery.sender import Sender
from ingress.inbox import alert_queue, answers, attempts, bots, events, tokens, unsend
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.inbox.storage.writer import Writer
from ingress.platform.tasks import spawn


class Spent(Exception):
    """The run has its answer already, or may no longer have one."""


async def deliver(
    writer: Writer, settings: Settings, credential: str, token: str, body: Mapping[str, Any]
) -> Outcome | None:
    """None if we never forwarded that token. Raises Spent, or Unavailable if the answer was not saved."""
    # The caller is cancelled when the bot hangs up. The reply must still be sent and its outcome recorded.
    result = await asyncio.shield(spawn(_deliver(writer, settings, credential, token, body)))
    if isinstance(result, Exception):
        raise result
    return result


async def _deliver(
    writer: Writer, settings: Settings, credential: str, token: str, body: Mapping[str, Any]
) -> Outcome | Spent | Unavailable | None:
    """Expected errors are returned, because a task that raises is logged as a fault."""
    try:
        saved = await writer.submit(
            partial(_save, lease=writer.entry.lease, credential=credential, token=token, body=body)
        )
    except Unavailable as error:
        return error
    if saved is None or isinstance(saved, Outcome | Spent):
        return saved
    event, answer = saved
    sender = Sender(writer, settings, event, answer)
    try:
        await sender.save()
        outcome = await sender.send()
        await writer.submit_with_retry(partial(_record, event=event, answer=answer, outcome=outcome))
    except Stale:
        # The turn's worker has died or stopped waiting, and the saved answer has gone back in line.
        return Outcome(Status.READY)
    return outcome


def is_malformed(ended: Outcome | Event) -> bool:
    return ended.reason in (Reason.REPLY_REJECTED, Reason.PUSH_REJECTED)


def _save(
    inbox: Inbox, lease: int, credential: str, token: str, body: Mapping[str, Any]
) -> tuple[Event, Answer] | Outcome | Spent | None:
    """Save the reply. Returns the event and answer to send now, or else why it is not sent."""
    if (event := tokens.forwarded_with(inbox, credential, token)) is None:
        return None
    bots.note_reply(inbox, event)
    # LINE leaves the token of a malformed reply unused, and a bot may count on that to send a plainer one.
    earlier = answers.get(inbox, event.seq)
    malformed = earlier and is_malformed(attempts.reply_outcome(earlier) or event)
    if (event.replied and not malformed) or event.status in (
        Status.CLOSED,
        Status.QUARANTINED,
        Status.FAILED_BEFORE_DISPATCH,
    ):
        return Spent()
    if unsend.is_unsent(inbox, event):
        return Outcome(Status.CLOSED, Reason.UNSENT)
    answer = Answer.of(event, token, body)
    if event.status is Status.DISPATCHING:
        # The bot is still handling the event, so the next one must go on waiting for the worker.
        event, answer = tokens.note_reply(inbox, event), answer._replace(lease=lease)
    else:
        # The event takes its place in line again, so that later replies wait if this one is delayed.
        event = attempts.begin(inbox, event, Status.DISPATCHING, lease, replied=True, queued=True)
        alert_queue.withdraw(inbox, event.seq, Reason.FORWARDED_LATE)
    answers.put(inbox, answer)
    if answers.any_ahead(inbox, event):
        outcome = Outcome(Status.READY, Reason.DELIVERY_RETRY, "waiting for an earlier reply")
        _record(inbox, event, answer, outcome)
        return outcome
    return event, answer


def _record(inbox: Inbox, event: Event, answer: Answer, outcome: Outcome) -> None:
    if answer.lease:
        events.require_current(inbox, event)
        attempts.store_reply_outcome(inbox, answer, outcome)
        if answers.may_quote_unsent(inbox, event):
            answers.withdraw(inbox, event.seq)
    else:
        attempts.record(inbox, event, outcome)
        inbox.wake(event.lane)
