"""What the model runtimes share: persona, history, images, and an answer made fit for LINE."""

import base64
import functools
import os
import threading
from collections.abc import Callable

import apsw

from ingress.config.employee import Employee
from ingress.conversations.history import Exchange, History
from ingress.conversations.message import Message
from ingress.line.webhook import LineEvent
from ingress.platform import clock, log
from ingress.platform.digests import digest, event_id, mask, short
from ingress.platform.errors import Refused
from workers.runtimes import reasoning
from workers.runtimes.base import MAX_ANSWER_BYTES, RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.markdown import flatten

HISTORY_CHARACTERS = 32_000
MAX_PERSONA_BYTES = 1 << 20

# Such an answer is never sent. It may end in the middle of a price, or be reasoning that has no mark yet.
CUT_OFF = "the answer was cut off at the model's token limit"

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")

# Open for as long as the worker lives.
_history = functools.cache(History)


def converse(turn: Turn, complete: Callable[[Turn, list[Exchange]], str]) -> str:
    """Have `complete` answer in the light of earlier exchanges, and remember this one."""
    cancelled = threading.Event()
    turn.controls.on_cancel(cancelled.set)
    keep = turn.employee.settings.model.history_turns
    earlier = _recall(turn, keep) if keep else []
    written = complete(turn, earlier)
    if len(written.encode()) > MAX_ANSWER_BYTES:
        raise TurnFailed(f"answer over {MAX_ANSWER_BYTES} bytes")
    public = reasoning.remove(written)
    if written and not public:
        raise TurnFailed("the model gave only reasoning, and no answer")
    answer = flatten(public)
    if keep and answer and not cancelled.is_set():
        _remember(turn, answer, keep)
    return answer


def persona(employee: Employee) -> str:
    """SOUL.md, or nothing. It is read for every turn, so that an edit needs no restart."""
    # A sandboxed employee must never get the service to read a file for it.
    no_link = os.O_NOFOLLOW if employee.sandboxed else 0
    try:
        with os.fdopen(os.open(employee.folder / "SOUL.md", os.O_RDONLY | no_link), "rb") as file:
            data = file.read(MAX_PERSONA_BYTES + 1)
        if len(data) > MAX_PERSONA_BYTES:
            raise RuntimeUnavailable(f"SOUL.md is over {MAX_PERSONA_BYTES} bytes")
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise RuntimeUnavailable(f"SOUL.md cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RuntimeUnavailable("SOUL.md is not UTF-8 text; save it again as UTF-8") from None


def image(turn: Turn) -> tuple[str, str] | None:
    """The media type and Base64 of the turn's attachment, if it is a picture that models take."""
    if not turn.attachment or turn.attachment.media_type not in _IMAGE_TYPES:
        return None
    return turn.attachment.media_type, base64.b64encode(turn.attachment.path.read_bytes()).decode()


def tokens(usage: object, *names: str) -> int:
    """The sum of a server's counts. One that is missing or is no count is 0, and costs no answer."""
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return sum(int(count) for count in counts if isinstance(count, int | float) and 0 < count < 1 << 32)


def _recall(turn: Turn, keep: int) -> list[Exchange]:
    try:
        turns = _history(turn.home).recent(turn.session_id, turn.employee.id, keep, HISTORY_CHARACTERS)
    except (apsw.Error, OSError, Refused) as error:
        raise RuntimeUnavailable(f"the history cannot be read: {log.describe(error)}") from None
    return [
        Exchange("\n".join(filter(None, (message.text for message in asked))), answer.text)
        for *asked, answer in turns
        if answer.speaker == "employee"
    ]


def _remember(turn: Turn, answer: str, keep: int) -> None:
    line_event, ids = LineEvent(turn.event), turn.message_ids
    said = Message(
        "customer",
        turn.text or "[attachment]",
        "merged" if len(ids) > 1 else "text",
        clock.now(),
        event_id(turn.destination, turn.event["webhookEventId"]) if turn.event else None,
        mask(line_event.sender),
        line_id=digest(ids[0]) if ids else None,
    )
    messages = [
        said,
        *(said._replace(text="", line_id=digest(other)) for other in ids[1:]),
        said._replace(speaker="employee", text=answer, kind="text", line_id=None),
    ]
    try:
        _history(turn.home).record(turn.session_id, turn.employee.id, messages, keep)
    except (apsw.Error, OSError, Refused) as error:
        # The answer is worth more than the memory of it.
        ingress_id = short(event_id(turn.destination, turn.event.get("webhookEventId", "")))
        log.failure("history_not_recorded", error, agent=turn.employee.id, ingress_id=ingress_id)
