"""What the model runtimes share: the system prompt, the history, and an answer made fit for LINE."""

import functools
import threading
from collections.abc import Callable

import apsw

from ingress.config.employee import Employee
from ingress.conversations import markers
from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.platform import clock, log
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from workers.runtimes import labels, pictures, prompt, reasoning
from workers.runtimes.base import MAX_ANSWER_BYTES, RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.markdown import flatten
from workers.runtimes.persona import persona
from workers.runtimes.prompt import Exchange, Said

HISTORY_CHARACTERS = 32_000

# Such an answer is never sent. It may end in the middle of a price, or be reasoning that has no mark yet.
CUT_OFF = "the answer was cut off at the model's token limit"

_HANDOVER_GUIDE = (
    "If the customer asks for a person, or needs something that only our staff can do, say so briefly "
    "and add a line that holds only [[handover]]. Staff then take over the chat. Never promise a person "
    "without that line, and do not write it otherwise."
)

# One connection, which stays open for as long as the worker runs.
_history = functools.cache(History)


def converse(turn: Turn, complete: Callable[[Turn, list[Exchange], Said], str]) -> str:
    """Have `complete` answer with the earlier exchanges as context, and record the new exchange."""
    cancelled = threading.Event()
    turn.controls.on_cancel(cancelled.set)
    keep = turn.employee.settings.model.history_turns
    written = complete(turn, *_recall(turn, keep))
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


def _recall(turn: Turn, keep: int) -> tuple[list[Exchange], Said]:
    if not keep:
        return prompt.build(turn, [], lambda _: None)
    history, chat, agent = _history(turn.home), turn.chat, turn.employee.id
    try:
        recent = history.recent(chat, agent, keep, HISTORY_CHARACTERS)
        return prompt.build(turn, recent, functools.partial(history.quoted, chat, agent))
    except (apsw.Error, OSError, Refused) as error:
        raise RuntimeUnavailable(f"the history cannot be read: {log.describe(error)}") from None


def _remember(turn: Turn, answer: str, keep: int | None) -> None:
    asked = turn.incoming.messages
    messages = [*asked, Message("employee", answer, "text", clock.now(), asked[0].event, asked[0].sender)]
    try:
        _history(turn.home).record(turn.chat, turn.employee.id, messages, keep)
    except (apsw.Error, OSError, Refused) as error:
        # The answer is still sent if it cannot be recorded.
        log.failure(
            "history_not_recorded", error, agent=turn.employee.id, ingress_id=short(asked[0].event or "")
        )
