"""Answers that wait for a free reply token are added to their conversation's next Reply."""

from contextlib import suppress
from typing import NamedTuple

from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.delivery.revalidation import Withheld, check_before_sending
from ingress.delivery.sending import Sent
from ingress.inbox import answers, claims, events
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.payloads import Damaged
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import Message


class PendingAnswer(NamedTuple):
    event: Event
    answer: Answer
    messages: list[Message]
    waited_as: str | None


def take_pending(
    view: View, inbox: Inbox, lease: int, chat: str, room: int, *, singly: bool = False
) -> list[PendingAnswer]:
    """Take waiting answers, oldest first, up to `room` messages."""
    pending: list[PendingAnswer] = []
    for event in answers.waiting(inbox, chat, room):
        answer = answers.get(inbox, event.seq)
        if not (room and answer) or (singly and pending):
            break
        try:
            check_before_sending(view, inbox, event)
            messages = answer.body["messages"][answer.sent : answer.sent + room]
        except Damaged:
            answers.drop(inbox, event.seq)
            events.move(inbox, event, "undelivered", "event_damaged")
            continue
        except Unreadable:
            break
        except Withheld as withheld:
            events.move(inbox, event, "undelivered", withheld.reason)
            continue
        room -= len(messages)
        answers.put(inbox, answer._replace(in_flight="pickup"))
        taken = claims.take(inbox, event, "dispatching", lease, queued=False)
        pending.append(PendingAnswer(taken, answer, messages, event.reason))
    return pending


def record_sent(inbox: Inbox, pending: list[PendingAnswer], sent: Sent, *, at_fault: bool = False) -> None:
    """`at_fault` if LINE's refusal can only be theirs."""
    for event, answer, messages, waited_as in pending:
        if sent.kind == "accepted":
            answer = answer._replace(sent=answer.sent + len(messages))
            if answer.sent == len(answer.body["messages"]):
                outcome = Outcome("completed", None, "picked up", "reply", sent.receipt)
            else:
                outcome = Outcome("undelivered", "awaiting_pickup", "partly picked up", None, sent.receipt)
        elif sent.doubt:
            answer = answer._replace(in_flight="pickup")
            outcome = Outcome("uncertain", "reply_delivery_uncertain", sent.detail)
        elif at_fault:
            outcome = Outcome("undelivered", "reply_rejected", sent.detail, None, sent.receipt)
        else:
            outcome = Outcome("undelivered", waited_as, sent.detail)
        with suppress(Stale):
            claims.settle(inbox, event, outcome._replace(answer=answer))
