"""The save and send steps: commit an answer, and then get it to LINE by Reply or by Push."""

import uuid
from functools import partial
from typing import NamedTuple

from ingress.config.accounts import Account
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.delivery import edge_fence, pickup, sent_ids, token_check
from ingress.delivery.pickup import PendingAnswer
from ingress.delivery.revalidation import (
    EmployeePaused,
    Withheld,
    check_before_sending,
    retry_while_unreadable,
)
from ingress.delivery.sending import FENCED, Sent, send
from ingress.inbox import alert_queue, answers, credentials, events, handovers, holds, tokens, traffic
from ingress.inbox.answers import Answer, Route
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.line.api import Client
from ingress.line.messages import PER_REQUEST, Message
from ingress.line.webhook import FROM_STAFF
from ingress.platform import log
from ingress.platform.backoff import doubling
from ingress.platform.digests import digest, short
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from ingress.routing import channels

# The waits between tries double from 1 s to 60 s. A request whose result is unknown is tried for half a
# minute. One that never left is tried for as long as its answer is kept, with an alert after half a minute.
_MAX_TRIES = 6
_FAILURES_TO_ALERT = 5
# How often an answer waits a second to learn whether its button was shown. The process sending it may have
# died.
_BUTTON_WAITS = 10
_UNCERTAIN: dict[Route, Reason] = {
    "reply": Reason.REPLY_DELIVERY_UNCERTAIN,
    "push": Reason.PUSH_DELIVERY_UNCERTAIN,
    "pickup": Reason.PICKUP_DELIVERY_UNCERTAIN,
}


class _Plan(NamedTuple):
    """The next request to LINE."""

    client: Client
    route: Route
    # Earlier answers of the chat that were waiting for a reply token, and go out on this one.
    pending: list[PendingAnswer]


class Sender:
    """Delivers one answer of an event that this process has leased: call `save`, and then `send`.

    Both raise Stale if the event has been taken from this process.
    """

    _plan: _Plan | Withheld
    _account: Account
    _is_forwarded: bool

    def __init__(self, writer: Writer, settings: Settings, event: Event, answer: Answer) -> None:
        self._writer, self._settings, self._event = writer, settings, event
        self._answer, self._body = answer, answer.body
        # The reason that the event is parked with if the answer is late and may not be pushed.
        self._late_reason = Reason.LATE_REPLY_EXPIRED
        self._add_pending = True
        # A quote addresses the account in a group, and tells a model what the customer means.
        self._quotes_matter = not event.one_to_one

    async def save(self) -> None:
        """Commit the answer, together with the route by which its next messages are about to be sent."""
        try:
            self._plan = await retry_while_unreadable(self._commit)
        except Withheld as withheld:
            self._plan = withheld
        except Stale:
            await self._writer.submit_with_retry(
                lambda inbox: answers.attach(inbox, self._event, self._answer)
            )
            raise

    async def send(self) -> Outcome:
        """Make as many requests as the answer needs. Each further one is saved first, like the first."""
        while not (outcome := await self._send_next()):
            await self.save()
        if self._answer.failure_reason and outcome.status is not Status.READY:
            # This was the apology for a failed turn. Delivered or not, the event has no answer.
            return outcome._replace(
                status=Status.UNDELIVERED, reason=self._answer.failure_reason, answer=self._answer
            )
        return outcome

    @property
    def _next_messages(self) -> list[Message]:
        messages: list[Message] = self._body["messages"]
        return messages[self._answer.sent : self._answer.sent + PER_REQUEST]

    async def _commit(self) -> _Plan:
        plan = await self._writer.submit_with_retry(self._save_and_plan)
        if isinstance(plan, Exception):
            raise plan
        return plan

    def _save_and_plan(self, inbox: Inbox) -> _Plan | Unreadable | Withheld:
        """Errors are returned, because raising them would undo the saving."""
        event, answer = self._event, self._answer
        deadline = events.require_current(inbox, event)
        if answers.is_withdrawn(inbox, event.seq):
            return Withheld(Reason.UNSENT)
        view = self._settings.settled(inbox.now)
        try:
            grant = check_before_sending(view, inbox, event)
            account, employee = grant.account, grant.employee
            self._quotes_matter |= employee.is_model
            self._is_forwarded = employee.is_forwarded
            # Our own turns are stopped when staff take a chat. A bot cannot be stopped, so its reply is
            # dropped here.
            if employee.is_forwarded and handovers.withholds(inbox, event, answer):
                return Withheld(Reason.WITH_STAFF)
            if channels.token_fault(inbox, account, event.account):
                raise Withheld(Reason.CHANNEL_TOKEN_UNUSABLE)
            client, self._account = view.client(account), account
            # A request that LINE may have accepted must be repeated by the same route.
            route = answer.in_flight or self._route(
                inbox, view.config.channel_ingress.line_late_reply, inbox.now < deadline
            )
        except (Unreadable, Withheld) as error:
            answers.put(inbox, answer)
            return error
        answers.put(inbox, answer._replace(in_flight=route, tries=answer.tries + 1))
        if not (self._add_pending and route == "reply" and not answer.in_flight):
            return _Plan(client, route, [])
        room = PER_REQUEST - len(self._next_messages)
        return _Plan(
            client, route, pickup.take_pending(view, inbox, self._writer.entry.lease, event.chat, room)
        )

    def _route(self, inbox: Inbox, mode: str, in_time: bool) -> Route:
        if self._event.kind == FROM_STAFF:
            # `line_late_reply` is about late answers. Staff were shown the route before they sent this.
            return "reply" if self._answer.reply_token and in_time else "push"
        action = self._event.run_action
        if (mode == "push" and action not in (None, "repeat")) or (mode == "button" and action == "resend"):
            # An operator started this run, so the reply token has expired long ago.
            return "push"
        if self._answer.reply_token and in_time:
            return "reply"
        if mode == "fail":
            raise Withheld(self._late_reason)
        button = tokens.button_of(inbox, self._event) if mode == "button" else None
        if button == "shown":
            raise Withheld(Reason.AWAITING_PICKUP)
        if button == "sending" and self._event.failures < _BUTTON_WAITS:
            raise Withheld(Reason.DELIVERY_RETRY)
        # A customer who has seen no button has no way to collect the answer.
        return "push"

    async def _send_next(self) -> Outcome | None:
        """Make the planned request. Returns None if another is needed."""
        if isinstance(self._plan, EmployeePaused):
            return self._not_delivered(Reason.EMPLOYEE_PAUSED)
        if isinstance(self._plan, Withheld):
            return self._not_delivered(self._plan.reason, self._plan.detail)
        (client, route, pending), own = self._plan, self._next_messages
        body = self._body | {"messages": pickup.ahead_of(pending, own)}
        if route == "push" and not await self._may_push(client):
            return self._not_delivered(Reason.CHANNEL_TOKEN_UNUSABLE)
        if not await edge_fence.permits(self._writer.inbox, self._event):
            return await self._postpone(pending)
        if route == "push":
            sent = await run_in_thread(send, client, self._event.conversation, body, self._retry_key())
        else:
            sent = await run_in_thread(send, client, self._answer.reply_token, body, None)
        if self._quotes_matter:
            sent_ids.keep(self._writer, sent, self._event, pending)
        if pending:
            await self._writer.submit_with_retry(lambda inbox: pickup.record_sent(inbox, pending, sent))
        if sent.kind == "accepted":
            return self._after_acceptance(route, sent, len(own))
        if sent.kind == "unauthorized":
            return await self._after_refused_token(route, sent)
        return self._after_failure(route, sent, had_pending=bool(pending))

    async def _may_push(self, client: Client) -> bool:
        """A token is checked before its first Push, which LINE would deliver even from the wrong channel."""
        inbox = self._writer.inbox
        if credentials.destination_of(inbox, self._account):
            return True
        await token_check.check(self._writer, client, self._account)
        return not channels.token_fault(inbox, self._account, self._event.account)

    async def _postpone(self, pending: list[PendingAnswer]) -> Outcome:
        if pending:
            await self._writer.submit_with_retry(lambda inbox: pickup.record_sent(inbox, pending, FENCED))
        return Outcome(Status.READY, Reason.EDGE_UNAVAILABLE, retry_in=1, answer=self._answer)

    def _after_acceptance(self, route: Route, sent: Sent, count: int) -> Outcome | None:
        finished = (total := self._answer.sent + count) == len(self._body["messages"])
        if route == "push" and (self._answer.failure_reason or not finished):
            spawn(self._writer.submit_with_retry(traffic.count_other_push))
        if finished:
            return Outcome(
                Status.COMPLETED,
                self._answer.completed_reason,
                delivered_via=route,
                provider_receipt=sent.receipt,
                response=sent.response,
            )
        self._answer = self._answer._replace(sent=total, reply_token="", in_flight=None, tries=0)
        self._late_reason = Reason.REPLY_TOO_LONG
        return None

    async def _after_refused_token(self, route: Route, sent: Sent) -> Outcome:
        """The answer waits, like every event of its account, until LINE accepts the channel token."""
        await self._writer.submit_with_retry(
            lambda inbox: holds.place(inbox, "token", self._account.name, "token_refused")
        )
        if sent.doubt:
            self._answer = self._answer._replace(in_flight=route)
        return self._not_delivered(Reason.CHANNEL_TOKEN_UNUSABLE, sent.detail)

    def _after_failure(self, route: Route, sent: Sent, *, had_pending: bool) -> Outcome | None:
        if sent.kind == "not_sent" and not sent.doubt:
            return self._wait_for_line(sent)
        in_flight = route if sent.doubt else self._answer.in_flight
        self._answer = answer = self._answer._replace(in_flight=in_flight, tries=self._answer.tries + 1)
        if sent.kind == "token_invalid" and route == "reply" and not in_flight:
            self._answer, self._late_reason = answer._replace(reply_token=""), Reason.REPLY_TOKEN_INVALID
            return None
        if sent.kind == "rejected" and had_pending:
            # The fault may be in one of the pending answers. A refused request leaves the token unused.
            self._add_pending = False
            return None
        # A forwarded bot is told of the refusal, and chooses for itself what to send instead.
        if sent.malformed and not (in_flight or self._is_forwarded) and (plainer := answer.plainer()):
            log.warning("answer_made_plainer", ingress_id=short(self._event.id))
            self._answer, self._body = plainer._replace(tries=0), plainer.body
            return None
        if sent.kind in ("unknown", "not_sent") and answer.tries < _MAX_TRIES:
            outcome = Outcome(
                Status.READY, Reason.DELIVERY_RETRY, retry_in=_pause(answer.tries - 1), answer=answer
            )
        elif sent.kind == "quota_exceeded":
            outcome = self._not_delivered(Reason.PUSH_QUOTA_EXCEEDED)
        else:
            outcome = self._not_delivered(Reason.PUSH_REJECTED if route == "push" else Reason.REPLY_REJECTED)
        return outcome._replace(detail=sent.detail, provider_receipt=sent.receipt, response=sent.response)

    def _wait_for_line(self, sent: Sent) -> Outcome:
        """LINE did not take the request, so repeating it has no risk and uses up none of the tries."""
        # Before the answer's first try, the event's failures are those of its turn.
        failures = self._event.failures if self._answer.tries else 0
        if failures == _FAILURES_TO_ALERT:
            alert = partial(
                alert_queue.add, kind=alert_queue.WAITING, reason=Reason.LINE_UNREACHABLE, seq=self._event.seq
            )
            spawn(self._writer.submit_with_retry(alert))
        return Outcome(
            Status.READY,
            Reason.DELIVERY_RETRY,
            sent.detail,
            provider_receipt=sent.receipt,
            retry_in=_pause(failures),
            failures=failures + 1,
            answer=self._answer._replace(tries=self._answer.tries or 1),
            response=sent.response,
        )

    def _not_delivered(self, reason: Reason, detail: str | None = None) -> Outcome:
        if reason is Reason.UNSENT:
            # Recording this ends the event, as it does for every answer that is waiting after an unsend.
            return Outcome(Status.READY, reason)
        if reason is Reason.WITH_STAFF:
            return Outcome(Status.COMPLETED, reason)
        if reason is Reason.DELIVERY_RETRY:
            return Outcome(Status.READY, reason, retry_in=1, answer=self._answer)
        if reason in (Reason.CHANNEL_TOKEN_UNUSABLE, Reason.SETTINGS_MISTAKE, Reason.EMPLOYEE_PAUSED):
            # Admission sets the event aside until the cause is gone.
            return Outcome(Status.READY, reason, detail, answer=self._answer)
        if in_flight := self._answer.in_flight:
            return Outcome(Status.UNCERTAIN, _UNCERTAIN[in_flight], reason, answer=self._answer)
        return Outcome(Status.UNDELIVERED, reason, detail, answer=self._answer)

    def _retry_key(self) -> str:
        """The same for every try of the same messages, so that LINE shows them only once."""
        return str(uuid.UUID(digest(self._answer.run_id, str(self._answer.sent))[:32], version=4))


def _pause(failures: int) -> float:
    return doubling(failures, first=1, longest=60)
