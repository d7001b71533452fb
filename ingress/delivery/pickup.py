"""Answers that wait for a free reply token are added to their conversation's next Reply."""

from contextlib import suppress
from typing import NamedTuple

from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.delivery.revalidation import EmployeePaused, Withheld, check_before_sending
from ingress.delivery.sending import Sent
from ingress.inbox import answers, attempts, transitions
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Damaged
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import Message, with_buttons_last


class PendingAnswer(NamedTuple):
    event: Event
    answer: Answer
    messages: list[Message]
    # Why it was waiting, which it goes back to if it is not sent.
    waited_as: Reason | None
    # A forwarded bot's reply is never reworded.
    is_forwarded: bool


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
            employee = check_before_sending(view, inbox, event).employee
            messages = answer.body["messages"][answer.sent : answer.sent + room]
        except Damaged:
            answers.drop(inbox, event.seq)
            transitions.withhold(inbox, event, Reason.EVENT_DAMAGED)
            continue
        except (Unreadable, EmployeePaused):
            break
        except Withheld as withheld:
            transitions.withhold(inbox, event, withheld.reason, withheld.detail)
            continue
        room -= len(messages)
        answers.put(inbox, answer._replace(in_flight="pickup"))
        taken = attempts.begin(inbox, event, Status.DISPATCHING, lease, queued=False)
        pending.append(PendingAnswer(taken, answer, messages, event.reason, employee.is_forwarded))
    return pending


def ahead_of(pending: list[PendingAnswer], own: list[Message]) -> list[Message]:
    """The messages of one Reply: the pending answers, and then `own`."""
    return (
        with_buttons_last([*(message for one in pending for message in one.messages), *own])
        if pending
        else own
    )


def record_sent(inbox: Inbox, pending: list[PendingAnswer], sent: Sent, *, at_fault: bool = False) -> None:
    """Record how the Reply went.

    `at_fault` says that a refusal can only have been caused by these answers.
    """
    for event, answer, messages, waited_as, is_forwarded in pending:
        if sent.kind == "accepted":
            answer = answer._replace(sent=answer.sent + len(messages))
            if answer.sent == len(answer.body["messages"]):
                outcome = Outcome(
                    Status.COMPLETED, answer.completed_reason, "picked up", "reply", sent.receipt
                )
            else:
                outcome = Outcome(
                    Status.UNDELIVERED, Reason.AWAITING_PICKUP, "partly picked up", None, sent.receipt
                )
        elif sent.doubt:
            answer = answer._replace(in_flight="pickup")
            outcome = Outcome(Status.UNCERTAIN, Reason.REPLY_DELIVERY_UNCERTAIN, sent.detail)
        elif sent.malformed and not is_forwarded and (plainer := answer.plainer()):
            answer, outcome = plainer, Outcome(Status.UNDELIVERED, waited_as, sent.detail)
        elif at_fault:
            outcome = Outcome(Status.UNDELIVERED, Reason.REPLY_REJECTED, sent.detail, None, sent.receipt)
        else:
            outcome = Outcome(Status.UNDELIVERED, waited_as, sent.detail)
        with suppress(Stale):
            attempts.record(inbox, event, outcome._replace(answer=answer))
