"""From an employee's answer to the LINE messages that show it."""

import orjson

from ingress.conversations import markers
from ingress.conversations.markers import Block, Marked, Picture
from ingress.inbox.answers import Answer
from ingress.line import rich_messages
from ingress.line.messages import PER_REQUEST, Message, texts, with_buttons_last
from ingress.line.webhook import string
from ingress.platform import log
from ingress.routing import intent
from workers.jobs import Request
from workers.runtimes import pictures


def read(request: Request, said: str) -> Marked:
    employee = request.grant.employee
    provider = employee.settings.runtime.provider
    if provider == "echo":
        return Marked(said)
    asked = "\n".join(intent.of(part).text for part in request.payload.parts)
    return markers.parse(said, asked, pictures.judge(employee), blocks=provider == "command")


def answer(request: Request, marked: Marked) -> Answer | None:
    """None if there is nothing to show."""
    parts = [part for part in marked.parts() if part]
    messages = _messages(request, parts, marked)
    # A Reply holds five messages, and more would cost a Push. So the texts are joined, and then pictures
    # become links, from the last one on.
    shown = [part for part in parts if isinstance(part, Picture)][:PER_REQUEST]
    if shown and not any(isinstance(part, Block) for part in parts):
        for count in range(len(shown), -1, -1):
            if len(messages) <= PER_REQUEST:
                break
            words = [_words(part) for part in parts if part not in shown[:count]]
            messages = _messages(request, ["\n\n".join(words), *shown[:count]], marked)
    if not messages:
        return None
    if not request.event.one_to_one:
        _quote_question(request, messages)
    return Answer.of(request.event, request.payload.reply_token, {"messages": messages})


def _messages(request: Request, parts: list[str | Picture | Block], marked: Marked) -> list[Message]:
    messages: list[Message] = []
    for part in parts:
        if isinstance(part, Picture):
            messages.append(rich_messages.picture(part.address))
        elif isinstance(part, Block):
            messages += _of_block(request, part, is_all=len(parts) == 1)
        else:
            messages += texts(part)
    if marked.choices:
        # A message always names its sender. But under mention_only, only a postback addresses the account.
        event = request.event
        access = request.grant.view.access.decide(event.sender, event.conversation)
        return rich_messages.with_choices(
            messages, marked.choices, spoken=event.one_to_one or not access.mention_only
        )
    return with_buttons_last(messages)


def _of_block(request: Request, block: Block, *, is_all: bool) -> list[Message]:
    """The messages of a block.

    An invalid block is shown as text only if the customer would otherwise get nothing.
    """
    try:
        written = orjson.loads(block.json)
    except orjson.JSONDecodeError:
        written = None
    given = written if isinstance(written, list) else [written]
    messages = [fit for one in given if isinstance(one, dict) for fit in rich_messages.checked(one)]
    if messages == given:
        return messages
    log.warning("line_messages_invalid", agent=request.grant.employee.id)
    return messages or (texts(block.json) if is_all else [])


def _words(part: str | Picture | Block) -> str:
    return f"{part.alt} {part.address}".strip() if isinstance(part, Picture) else str(part)


def _quote_question(request: Request, messages: list[Message]) -> None:
    """Quote the question in the answer. In a burst, the last text is most likely the question.

    LINE lets only a text or a sticker carry a quote.
    """
    parts = [part for part in request.payload.parts if not part.unsent and string(part.message, "quoteToken")]
    question = next((part for part in reversed(parts) if part.kind == "text"), parts[0] if parts else None)
    quoting = next((one for one in messages if one["type"] in ("text", "textV2", "sticker")), None)
    if question and quoting:
        quoting.setdefault("quoteToken", question.message["quoteToken"])
