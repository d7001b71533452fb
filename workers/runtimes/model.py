"""What the model runtimes share: the system prompt, the history, and an answer made fit for LINE."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import apsw

from ingress.config.employee import Employee
from ingress.conversations import markers
from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.inbox.outage_causes import Cause
from ingress.platform import clock, log
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from workers.runtimes import labels, pictures, prompt, reasoning
from workers.runtimes.base import MAX_ANSWER_BYTES, RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.markdown import flatten
from workers.runtimes.persona import persona
from workers.runtimes.prompt import Exchange, Said

Complete = Callable[[Turn, list[Exchange], Said], str]

HISTORY_CHARACTERS = 32_000
_FAILURES_WITH_WHOLE_HISTORY = 5

# Such an answer is never sent. It may end in the middle of a price, or be reasoning that has no mark yet.
CUT_OFF = "the answer was cut off at the model's token limit"

_HANDOVER_GUIDE = (
    "If the customer asks for a person, or needs something that only our staff can do, say so briefly "
    "and add a line that holds only [[handover]]. Staff then take over the chat. Never promise a person "
    "without that line, and do not write it otherwise."
)

# One connection, which stays open for as long as the worker runs.
_history = functools.cache(History)
_HISTORY_ERRORS = (apsw.Error, OSError, Refused)


def converse(turn: Turn, complete: Complete) -> str:
    """Have `complete` answer with the earlier exchanges as context, and record the new exchange."""
    cancelled = threading.Event()
    turn.controls.on_cancel(cancelled.set)
    keep = turn.employee.settings.model.history_turns
    written = _complete_with_history(turn, complete, keep)
    if len(written.encode()) > MAX_ANSWER_BYTES:
        raise TurnFailed(f"answer over {MAX_ANSWER_BYTES} bytes")
    public = reasoning.remove(written)
    if written and not public:
        raise TurnFailed("the model gave only reasoning, and no answer")
    # Flattening takes the marks off code and pictures, so the markers are read before it.
    marked = markers.parse(labels.remove(public), turn.text, pictures.judge(turn.employee))
    answer = markers.write(marked._replace(text=flatten(marked.text)))
    if keep and answer and not cancelled.is_set():
        _remember(turn, answer, None if turn.incoming.keeps_transcript else keep)
    return answer


def system_prompt(employee: Employee, *of_runtime: str) -> str:
    """Providers cache the beginning of a request, so nothing here may change from turn to turn."""
    staff = _HANDOVER_GUIDE if employee.settings.handover else ""
    return "\n\n".join(
        filter(None, [persona(employee), *of_runtime, staff, pictures.guide(employee), labels.GUIDE])
    )


def tokens(usage: object, *names: str) -> int:
    """The sum of a server's token counts.

    A missing or invalid count is taken as 0, so the answer is not lost.
    """
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return sum(int(count) for count in counts if isinstance(count, int | float) and 0 < count < 1 << 32)


def _complete_with_history(turn: Turn, complete: Complete, keep: int) -> str:
    """While the model refuses the request, drop the older half of the history.

    Otherwise one message in the history would fail every later turn of its chat.
    """
    chat, agent, event = turn.chat, turn.employee.id, turn.incoming.messages[0].event

    def look_up(quotes: str) -> Message | None:
        with _reading_history():
            return _history(turn.home).quoted(chat, agent, quotes) if keep else None

    with _reading_history():
        recent = _history(turn.home).recent(chat, agent, keep, HISTORY_CHARACTERS) if keep else []
    # A rerun must not see its own first run.
    recent = [messages for messages in recent if not event or messages[0].event != event]
    while True:
        try:
            return complete(turn, *prompt.build(turn, recent, look_up))
        except (RuntimeUnavailable, TurnFailed) as error:
            if not (recent and _may_be_too_large(turn, error)):
                raise
        recent = recent[len(recent) // 2 + 1 :]


def _may_be_too_large(turn: Turn, error: RuntimeUnavailable | TurnFailed) -> bool:
    if isinstance(error, TurnFailed):
        return error.too_large
    # Some providers refuse a request over their tokens a minute in the words of an ordinary rate limit.
    return error.cause is Cause.RATE_LIMITED and turn.failures >= _FAILURES_WITH_WHOLE_HISTORY


@contextmanager
def _reading_history() -> Iterator[None]:
    try:
        yield
    except _HISTORY_ERRORS as error:
        raise RuntimeUnavailable(f"the history cannot be read: {log.describe(error)}") from None


def _remember(turn: Turn, answer: str, keep: int | None) -> None:
    asked = turn.incoming.messages
    messages = [*asked, Message("employee", answer, "text", clock.now(), asked[0].event, asked[0].sender)]
    try:
        _history(turn.home).record(turn.chat, turn.employee.id, messages, keep)
    except _HISTORY_ERRORS as error:
        # The answer is still sent if it cannot be recorded.
        log.failure(
            "history_not_recorded", error, agent=turn.employee.id, ingress_id=short(asked[0].event or "")
        )
