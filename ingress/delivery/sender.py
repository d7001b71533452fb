"""Gets a saved answer to LINE: revalidate, Reply or Push, receipt."""

import uuid
from functools import partial
from typing import NamedTuple

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.delivery import pickup
from ingress.delivery.pickup import PendingAnswer
from ingress.delivery.revalidation import Withheld, check_before_sending, retry_while_unreadable
from ingress.delivery.sending import Sent, send
from ingress.inbox import answers
from ingress.inbox.answers import Answer, Route
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.line.api import Client
from ingress.line.messages import PER_REQUEST
from ingress.platform.digests import digest
from ingress.platform.threads import run_in_thread

# With waits of 1, 2, 4 ... 60 s between them: half a minute in doubt, ten minutes of LINE unreachable.
_TRIES = {"unknown": 6, "not_sent": 15}


class _Plan(NamedTuple):
    client: Client
    route: Route
    pending: list[PendingAnswer]


class Sender:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self.writer = writer
        self.settings = settings

    async def deliver(self, event: Event, answer: Answer) -> Outcome:
        """Save the answer and send it, for the holder of the event's lease to settle. Raises Stale."""
        try:
            outcome = await self._deliver(event, answer)
        except Stale:
            await self.writer.submit_with_retry(partial(answers.attach, event=event, answer=answer))
            raise
        if answer.verdict and outcome.status != "ready":
            return outcome._replace(status="undelivered", reason=answer.verdict, answer=answer)
        return outcome

    async def _deliver(self, event: Event, answer: Answer) -> Outcome:
        body, late_as, with_pending = answer.body, "late_reply_expired", True
        messages = body["messages"]
        while True:
            part = messages[answer.sent : answer.sent + PER_REQUEST]
            room = PER_REQUEST - len(part) if with_pending else 0
            try:
                client, route, pending = await retry_while_unreadable(
                    partial(self._plan, event, answer, room, late_as)
                )
            except Withheld as withheld:
                if withheld.reason == "unsent":
                    # Settling then ends the event, as it does for any answer that waits after an unsend.
                    return Outcome("ready", "unsent")
                return _parked(answer, withheld.reason)
            body["messages"] = [
                *(message for pending_answer in pending for message in pending_answer.messages),
                *part,
            ]
            if route == "push":
                sent = await run_in_thread(send, client, event.conversation, body, _retry_key(answer))
            else:
                sent = await run_in_thread(send, client, answer.reply_token, body, None)
            if pending:
                await self.writer.submit_with_retry(partial(pickup.record_sent, pending=pending, sent=sent))
            if sent.kind == "accepted":
                if answer.sent + len(part) == len(messages):
                    return Outcome("completed", None, None, route, sent.receipt, response=sent.response)
                answer = answer._replace(
                    sent=answer.sent + len(part), reply_token="", in_flight=None, tries=0
                )
                late_as = "reply_too_long"
                continue
            answer = answer._replace(
                in_flight=route if sent.doubt else answer.in_flight, tries=answer.tries + 1
            )
            if sent.kind == "token_invalid" and route == "reply" and not answer.in_flight:
                answer, late_as = answer._replace(reply_token=""), "reply_token_invalid"
            elif sent.kind == "rejected" and pending:
                # The fault may lie in one of theirs, and a refused request leaves the token unused.
                with_pending = False
            else:
                return _not_delivered(answer, route, sent)

    async def _plan(self, event: Event, answer: Answer, room: int, late_as: str) -> _Plan:
        def save(inbox: Inbox) -> _Plan | Exception:
            deadline, others_wait = answers.hold(inbox, event)
            if answers.is_withdrawn(inbox, event.seq):
                return Withheld("unsent")
            view = self.settings.settled(inbox.now)
            try:
                client = view.client(check_before_sending(view, inbox, event).account)
                mode = view.config.channel_ingress.line_late_reply
                route = answer.in_flight or _route(event, answer, mode, inbox.now < deadline, late_as)
            except (Unreadable, Withheld) as error:
                # Returned, since raising would undo the saving.
                answers.put(inbox, answer)
                return error
            answers.put(inbox, answer._replace(in_flight=route, tries=answer.tries + 1))
            can_add_pending = others_wait and route == "reply" and not answer.in_flight
            lease = self.writer.entry.lease
            return _Plan(
                client,
                route,
                pickup.take_pending(view, inbox, lease, event.chat, room) if can_add_pending else [],
            )

        plan = await self.writer.submit_with_retry(save)
        if isinstance(plan, Exception):
            raise plan
        return plan


def _route(event: Event, answer: Answer, mode: str, in_time: bool, late_as: str) -> Route:
    by_operator = event.run_action in ("retry", "rerun", "resend")
    if (by_operator and mode == "push") or (event.run_action == "resend" and mode == "button"):
        return "push"
    if answer.reply_token and in_time:
        return "reply"
    if mode == "push":
        return "push"
    raise Withheld("awaiting_pickup" if mode == "button" else late_as)


def _retry_key(answer: Answer) -> str:
    return str(uuid.UUID(digest(answer.run_id, str(answer.sent))[:32], version=4))


def _not_delivered(answer: Answer, route: Route, sent: Sent) -> Outcome:
    if answer.tries < _TRIES.get(sent.kind, 0):
        outcome = Outcome("ready", "delivery_retry", retry_in=min(60, 2 ** (answer.tries - 1)), answer=answer)
    elif sent.kind == "quota_exceeded":
        outcome = _parked(answer, "push_quota_exceeded")
    else:
        outcome = _parked(answer, "line_unreachable" if sent.kind == "not_sent" else f"{route}_rejected")
    return outcome._replace(detail=sent.detail, provider_receipt=sent.receipt, response=sent.response)


def _parked(answer: Answer, reason: str) -> Outcome:
    if answer.in_flight:
        return Outcome("uncertain", f"{answer.in_flight}_delivery_uncertain", reason, answer=answer)
    return Outcome("undelivered", reason, answer=answer)
