"""The one interface between a worker and whatever runs its turns.

A runtime is a function from a `Turn` to the answer's text. It runs on a thread of its own and may
block. The worker enforces the timeout: it runs the `on_cancel` hooks and ignores a late result.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Protocol

from attrs import field, frozen

from ingress.config.employee import Employee
from ingress.config.messages import Wording
from ingress.config.schema import Unreadable
from ingress.conversations.message import Message
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.line.outgoing_webhook import OutgoingWebhook
from ingress.line.webhook import LineEvent
from ingress.platform.home import Home
from ingress.platform.translations import ChatLanguage, ChatText

# This is about 200 LINE messages. Longer output comes from a faulty program.
MAX_ANSWER_BYTES = 1 << 20

SEVERAL_MESSAGES = ChatText(
    "The user sent {count} messages before getting an answer. Answer each of them, in one reply"
)
# How the text of RuntimeUnavailable begins if no request has left.
CANNOT_CONNECT = "cannot connect"


# Reads a setting that may be a `secret://` address. Raises RuntimeUnavailable.
Secrets = Callable[[str], str]


class RuntimeUnavailable(Exception):
    """The runtime provably never started on the event, so it may wait and be tried again."""

    def __init__(
        self, detail: str, retry_after: float | None = None, cause: Cause = Cause.MISCONFIGURED
    ) -> None:
        super().__init__(detail)
        self.retry_after = retry_after
        self.cause = cause


class TurnFailed(Exception):
    """The turn ran, or may have, and has no answer.

    The text of both errors is shown to operators: a cause such as "exit status 2", never output.
    """

    def __init__(
        self, detail: str, cause: Cause | None = None, *, refused: bool = False, too_large: bool = False
    ) -> None:
        super().__init__(detail)
        # Set if an outage could look like this. A probe then says whether it is one.
        self.cause = cause
        # The request was refused. If a probe is refused too, the runtime never saw the event.
        self.refused = refused
        # Whether a model might answer the same message with less of the history.
        self.too_large = too_large
        # Whether the runtime knows that no tool has run.
        self.harmless = False


@frozen
class Attachment:
    path: Path
    media_type: str


@frozen
class Incoming:
    """A turn's messages in full, and what is needed to understand them. Empty for a bot and for `echo`."""

    messages: Sequence[Message] = ()
    # Each message's event, as LINE sent it.
    parts: Sequence[LineEvent] = ()
    in_group: bool = False
    # None means the host's time zone.
    zone: tzinfo | None = None
    # The chat's events whose answers never reached it.
    undelivered: Collection[str] = ()
    # Whether staff read the conversation, so that turns which the model no longer needs are kept.
    keeps_transcript: bool = False
    # By `Message.quotes`: asks LINE for a quoted message that we never kept, in case it is a photo.
    quoted_photos: Mapping[str, Callable[[], tuple[bytes, str] | None]] = field(factory=dict)


@frozen
class Decision:
    """`approved` is false for a refusal and for a request that expired; `text` answers a question."""

    approved: bool
    text: str = ""


class Controls(Protocol):
    """What a running turn may ask of its worker, from any thread."""

    def progress(self, text: str) -> None:
        """Offer a progress notice. Returns at once; the worker keeps to one a minute."""

    def approve(self, text: str) -> Decision:
        """Show the user a card and wait for their yes or no."""

    def ask(self, text: str) -> Decision:
        """Ask the user a question and wait for their answer."""

    def handover(self) -> bool:
        """Give the chat to staff. Returns False if the employee has no [handover]."""

    def spend(self, input_tokens: int, output_tokens: int, cents: float | None = None) -> None:
        """Count usage, also for a turn that fails. Without `cents`, the employee's prices apply."""

    def note_response(self, status: int, body: bytes) -> None:
        """What a forwarded bot answered, for `show --payload`."""

    def note_failed_server(self, problem: Problem) -> None:
        """A model's server has failed, and another has answered in its place."""

    def on_cancel(self, hook: Callable[[], None]) -> None:
        """Run `hook`, which must not block, when the turn is cancelled; at once if it already is."""

    def secret(self, value: str) -> str:
        """Resolve a `secret://` setting. Raises RuntimeUnavailable if it cannot be read."""


@frozen
class Turn:
    home: Home
    employee: Employee
    language: ChatLanguage
    run_id: str
    # 32 hex digits that stand for the account and conversation: safe in paths and environments.
    chat: str
    # What the user said: for merged messages, all of them, numbered.
    text: str
    incoming: Incoming
    controls: Controls
    # For the runtime that forwards the event.
    webhook: OutgoingWebhook | None
    # How many attempts in a row have failed before this one. Those that met an outage are not counted.
    failures: int = 0

    @property
    def wording(self) -> Wording:
        return Wording(self.language, self.employee.settings.messages)

    @property
    def attachments_folder(self) -> Path:
        return self.employee.folder / "attachments" / self.chat

    @property
    def attachments(self) -> list[Path]:
        return [self.attachments_folder / one.attachment for one in self.incoming.messages if one.attachment]


Runtime = Callable[[Turn], str]


def resolve_secret(read_secret: Callable[[str], str], value: str) -> str:
    """A secret that cannot be read keeps the runtime from starting, so it raises RuntimeUnavailable."""
    try:
        return read_secret(value)
    except Unreadable as error:
        raise RuntimeUnavailable(str(error)) from None
