"""Side messages: progress, cards, buttons and short refusals. Revalidated, but neither saved nor queued."""

import uuid
from functools import partial
from typing import Literal

from ingress import clock
from ingress.delivery import pickup
from ingress.delivery.clearance import Withheld, clear, patiently
from ingress.delivery.sending import Sent, send
from ingress.inbox import answers
from ingress.inbox.events import Event, Stale
from ingress.inbox.writer import Writer
from ingress.line.api import Client
from ingress.line.messages import PER_REQUEST, Message
from ingress.policy.settings import Settings
from ingress.threads import aside

Result = Literal["sent", "failed", "unknown", "withheld"]


class Notices:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer = writer
        self._settings = settings

    async def push(self, event: Event, to: str, messages: list[Message], *, fenced: bool = True) -> Result:
        """If `fenced`, it is withheld when the event is no longer as the caller read it."""
        try:
            client = await patiently(partial(self.client, event, fenced=fenced))
        except (Withheld, Stale):
            return "withheld"
        return _result(await aside(send, client, to, {"messages": messages[:PER_REQUEST]}, str(uuid.uuid4())))

    async def reply(
        self, event: Event, token: str, messages: list[Message], *, otherwise: list[Message] | None = None
    ) -> Result:
        """Spend the token on the chat's waiting answers and `messages`; with neither, on `otherwise`."""
        if clock.now() >= event.deadline:
            return "withheld"
        try:
            client = await patiently(partial(self.client, event, fenced=False))
        except Withheld:
            return "withheld"
        riders = []
        if answers.waiting(self._writer.inbox, event.chat, 1):
            lease, room = self._writer.seat.lease, PER_REQUEST - len(messages)
            riders = await self._writer.insist(
                lambda inbox: pickup.board(self._settings.settled(inbox.now), inbox, lease, event.chat, room)
            )
        everything = [*(message for rider in riders for message in rider.messages), *messages] or otherwise
        if not everything:
            return "withheld"
        sent = await aside(send, client, token, {"messages": everything}, None)
        if riders:
            await self._writer.insist(partial(pickup.alight, riders=riders, sent=sent))
        return _result(sent)

    async def client(self, event: Event, *, fenced: bool = True) -> Client:
        """Raises Withheld, Unreadable or Stale."""
        inbox, view = self._writer.inbox, self._settings.settled()
        if fenced:
            answers.hold(inbox, event)
        return view.client(clear(view, inbox, event).account)


def _result(sent: Sent) -> Result:
    return "sent" if sent.kind == "accepted" else "unknown" if sent.doubt else "failed"
