"""One claimed event in one of a worker's slots."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol, TypeVar

from attrs import define

from ingress.inbox import answers, claims, events
from ingress.inbox.answers import Answer
from ingress.inbox.claims import Outcome
from ingress.inbox.events import Event
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Step
from ingress.line.messages import texts
from ingress.platform.translations import ChatText
from ingress.process import Process
from ingress.routing.snapshot import Grant

T = TypeVar("T")


class Running(Protocol):
    def tick(self) -> None: ...

    def interrupt(self, detail: str, *, repeatable: bool) -> None: ...


class Slot(Protocol):
    """What a job has of its worker."""

    process: Process
    turn: Running | None

    async def finish(self, step: Step[T]) -> T:
        """Commit the job's last step, and in the same transaction claim this slot's next event."""

    def turn_over(self) -> None:
        """With others waiting, the commit that saves this answer may claim the slot's next event."""

    def lent(self) -> AbstractContextManager[None]:
        """Let another conversation use the slot meanwhile."""


# What a claim gives a slot to do.
Work = Callable[[Slot], Awaitable[object]]


@define
class Job:
    event: Event
    payload: Payload
    grant: Grant

    def say(self, phrase: ChatText, **values: object) -> str:
        return phrase(self.grant.view.language, **values)

    def answer(self, text: str, verdict: str | None = None) -> Answer:
        return Answer.of(self.event, self.payload.reply_token, {"messages": texts(text)}, verdict)

    def save_answer(self, inbox: Inbox, text: str) -> tuple[Event, Answer]:
        """For a claimed event that is answered without a turn. Returns what there is to deliver."""
        event = events.move(inbox, self.event, "dispatching")
        answers.put(inbox, answer := self.answer(text))
        return event, answer

    async def reply_notice(self, slot: Slot, text: str = "") -> None:
        """Free, or not at all. Even with no text, the token carries the chat's waiting answers."""
        await slot.process.notices.reply(self.event, self.payload.reply_token, texts(text))


async def deliver(slot: Slot, event: Event, answer: Answer) -> None:
    await settle(slot, event, await slot.process.sender.deliver(event, answer))


async def settle(slot: Slot, event: Event, outcome: Outcome) -> None:
    await slot.finish(partial(claims.settle, event=event, outcome=outcome))
