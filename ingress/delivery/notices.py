"""Notices: progress, cards, buttons and short refusals. The snapshot is checked, but they are not saved."""

import asyncio
import uuid
from contextlib import suppress
from functools import partial
from typing import Literal

from ingress.config.accounts import Account
from ingress.config.messages import CALL_LOST, REQUEST_LAPSED, NoticeText, Wording
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.config.watched import Unsettled
from ingress.delivery import edge_fence, pickup, sent_ids
from ingress.delivery.revalidation import Withheld, check_before_sending, retry_while_unreadable
from ingress.delivery.sending import FENCED, Sent, send
from ingress.inbox import answers, events, traffic
from ingress.inbox.events import Event, Stale
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.writer import Writer
from ingress.line.api import Client
from ingress.line.messages import PER_REQUEST, Message, texts
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from ingress.routing import channels

Result = Literal["sent", "failed", "unknown", "withheld"]
_RETRY_PAUSES = (0.5, 1, 2, 0)


class Notices:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer = writer
        self._settings = settings

    async def push(self, event: Event, to: str, messages: list[Message], *, fenced: bool = True) -> Result:
        """If `fenced`, it is withheld when the event is no longer as the caller read it."""
        try:
            client = await retry_while_unreadable(partial(self.client, event, fenced=fenced))
        except (Withheld, Stale):
            return "withheld"
        return _result(await self._send(event, client, to, messages[:PER_REQUEST], str(uuid.uuid4())))

    async def reply(
        self, event: Event, token: str, messages: list[Message], *, otherwise: list[Message] | None = None
    ) -> Result:
        """Spend the token on the chat's waiting answers and `messages`; with neither, on `otherwise`."""
        if clock.now() >= event.deadline:
            return "withheld"
        try:
            client = await retry_while_unreadable(partial(self.client, event, fenced=False))
        except Withheld:
            return "withheld"
        singly = False
        while True:
            pending = await self._take_pending(event.chat, PER_REQUEST - len(messages), singly=singly)
            if not (everything := pickup.ahead_of(pending, messages) or otherwise):
                return "withheld"
            sent = await self._reply(client, event, token, everything)
            sent_ids.keep(self._writer, sent, event, pending)
            if pending:
                at_fault = sent.malformed and len(pending) == 1
                await self._writer.submit_with_retry(
                    partial(pickup.record_sent, pending=pending, sent=sent, at_fault=at_fault)
                )
            if not (pending and sent.malformed):
                return _result(sent)
            # One of the waiting answers may be malformed. Sending them one at a time finds out which.
            singly = True

    async def reply_unchecked(
        self, event: Event, token: str, account: Account, messages: list[Message]
    ) -> Result:
        """Reply without checking the snapshot.

        Use this only for notices that contain nothing from an employee.
        """
        if clock.now() >= event.deadline or channels.token_fault(self._writer.inbox, account, event.account):
            return "withheld"
        return _result(await self._reply(self._settings.latest().client(account), event, token, messages))

    async def say_call_lost(self, event: Event, token: str, account: Account) -> None:
        if messages := self._worded(event, CALL_LOST):
            await self.reply_unchecked(event, token, account, messages)

    async def say_request_lapsed(self, event: Event) -> None:
        if messages := self._worded(event, REQUEST_LAPSED):
            await self.push(event, event.conversation, messages, fenced=False)

    def _worded(self, event: Event, notice: NoticeText) -> list[Message]:
        """For an event whose account or employee may be gone by now, or have settings that cannot be read."""
        view, account, employee = self._settings.latest(), None, None
        with suppress(Unreadable):
            account = channels.account_of(view, self._writer.inbox, event)
            employee = view.employee(event.agent or "")
        try:
            return texts(view.wording(account, employee).say(notice))
        except Unreadable:
            return texts(Wording(self._settings.language()).say(notice))

    async def client(self, event: Event, *, fenced: bool = True) -> Client:
        """Raises Withheld, Unreadable or Stale."""
        inbox, view = self._writer.inbox, self._settings.settled()
        if fenced:
            events.require_current(inbox, event)
        account = check_before_sending(view, inbox, event).account
        match channels.token_fault(inbox, account, event.account):
            case None:
                return view.client(account)
            case "token_unchecked":
                raise Unsettled("the channel token has just changed")
            case _:
                raise Withheld(Reason.CHANNEL_TOKEN_UNUSABLE)

    async def _reply(self, client: Client, event: Event, token: str, messages: list[Message]) -> Sent:
        """A Reply that LINE did not take, as under a rate limit, is tried again while its token lasts."""
        for pause in _RETRY_PAUSES:
            sent = await self._send(event, client, token, messages, None)
            if not pause or sent.kind != "not_sent" or clock.now() + pause >= event.deadline:
                break
            await asyncio.sleep(pause)
        return sent

    async def _send(
        self, event: Event, client: Client, address: str, messages: list[Message], retry_key: str | None
    ) -> Sent:
        if not await edge_fence.permits(self._writer.inbox, event, fenced=False):
            return FENCED
        sent = await run_in_thread(send, client, address, {"messages": messages}, retry_key)
        if sent.kind == "accepted" and retry_key:
            spawn(self._writer.submit_with_retry(traffic.count_other_push))
        return sent

    async def _take_pending(self, chat: str, room: int, *, singly: bool) -> list[pickup.PendingAnswer]:
        if not answers.waiting(self._writer.inbox, chat, 1):
            return []
        lease, settled = self._writer.entry.lease, self._settings.settled
        return await self._writer.submit_with_retry(
            lambda inbox: pickup.take_pending(settled(inbox.now), inbox, lease, chat, room, singly=singly)
        )


def _result(sent: Sent) -> Result:
    return "sent" if sent.kind == "accepted" else "unknown" if sent.doubt else "failed"
