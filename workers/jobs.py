"""What admission hands to the pipeline: the work that is left to do after the claim is committed."""

from typing import NamedTuple

from attrs import define

from ingress.config.accounts import Account
from ingress.config.messages import NoticeText
from ingress.inbox import answers, attempts
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import Message, texts
from ingress.routing import channels
from ingress.routing.snapshot import Grant


@define
class Request:
    """An event that has passed its snapshot check, with its content and the settings that it passed under."""

    event: Event
    payload: Payload
    grant: Grant

    def say(self, notice: NoticeText, /, **values: object) -> str:
        """The notice in this chat's language or in the owner's words. It is empty if none should be sent."""
        return self.grant.wording.say(notice, **values)

    def channel_secrets(self, inbox: Inbox) -> tuple[str, ...]:
        return channels.secrets_of(self.grant.view, inbox, self.grant.account, self.event.account)

    def answer(self, text: str, failure_reason: Reason | None = None) -> Answer:
        return Answer.of(self.event, self.payload.reply_token, {"messages": texts(text)}, failure_reason)

    def notice(self, text: str = "") -> "Notice":
        return Notice(self.event, self.payload.reply_token, texts(text))

    def dispatch_with_answer(
        self, inbox: Inbox, text: str, reason: Reason | None = None
    ) -> tuple[Event, Answer | None]:
        """Answer a claimed event without a turn. The move and the saved answer share one commit."""
        if not text.strip():
            return self.event, None
        event = attempts.dispatch(inbox, self.event)
        answers.put(inbox, answer := self.answer(text)._replace(completed_reason=reason))
        return event, answer


@define
class TurnJob(Request):
    """Have the employee answer this text."""

    text: str


@define
class AttachmentJob(Request):
    """Fetch the files of the messages, and then run their turn."""

    # The first message's, if it has any.
    text: str


@define
class CommandJob(Request):
    """Carry out a chat command, such as /new."""

    name: str
    argument: str


@define
class ForwardJob(Request):
    """Hand the event to an existing bot."""

    def say(self, notice: NoticeText, /, **values: object) -> str:
        """In an existing bot's chat, a notice is sent only if the owner has written its text."""
        return self.grant.wording.say_if_written(notice, **values)


@define
class WithStaffJob(Request):
    """Record the message for the staff who have its chat, and do not answer it."""


@define
class FromStaffJob(Request):
    """Send a message from staff, or a notice about a handover."""


@define
class SavedAnswerJob:
    """The turn has run already, and only its answer is left to send."""

    event: Event
    answer: Answer


@define
class Notice:
    """The event has ended, but its reply token is still free to use.

    The chat's waiting answers go out on it even if there are no `messages`. `otherwise` is sent if there are
    neither.
    """

    event: Event
    token: str
    messages: list[Message]
    otherwise: list[Message] | None = None
    # A request that was refused its turn. Staff must still be able to read it.
    refused: Request | None = None


@define
class CallLostNotice:
    """Tell the sender that their @ call failed. This is the only message sent under a changed snapshot."""

    event: Event
    token: str
    account: Account


# For these jobs, the worker has a lease on the event until the attempt is recorded.
ClaimedJob = TurnJob | AttachmentJob | CommandJob | ForwardJob | WithStaffJob | FromStaffJob | SavedAnswerJob
Job = ClaimedJob | Notice | CallLostNotice


class RunResult(NamedTuple):
    """What the pipeline's run step gives."""

    # If there is one, it is saved and sent, and its delivery decides the event's state.
    answer: Answer | None = None
    # How the attempt ends without an answer. With one, it supplies only a detail.
    outcome: Outcome = Outcome(Status.COMPLETED)
