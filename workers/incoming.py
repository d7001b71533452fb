"""What a turn's messages mean: from LINE's message and postback objects to the conversation's own record."""

import asyncio
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import orjson

from ingress.config.calls import mention_span
from ingress.conversations import attachments
from ingress.conversations.message import Message
from ingress.inbox import answers, message_ids, unsend
from ingress.inbox.storage.connection import Inbox
from ingress.line import profiles
from ingress.line.webhook import LineEvent, string, table
from ingress.platform import clock
from ingress.platform.digests import digest, mask
from ingress.platform.threads import run_in_thread
from ingress.routing import intent
from workers import bursts
from workers.jobs import Request
from workers.runtimes.base import Attachment, Incoming
from workers.runtimes.labels import member
from workers.slots import Slot

# The longest wait for a display name, since the reply token is expiring meanwhile.
_NAME_WAIT_SECONDS = 2
_NAME_KEPT_SECONDS = 3600
_NAMES_KEPT = 4096


class Fetched(NamedTuple):
    """What became of one message's file."""

    attachment: Attachment | None = None
    transcript: str = ""
    # Why the file is missing, in words for the model.
    problem: str = ""


async def build(slot: Slot, request: Request, text: str, fetched: Mapping[str, Fetched]) -> Incoming:
    """`text` is the first message's, without its @ call. `fetched` is by LINE's message id."""
    event, inbox, (view, _, _, employee, _) = request.event, slot.process.inbox, request.grant
    wants_name = employee.settings.model.speaker_names and event.sender and not event.one_to_one
    name = await _display_name(request) if wants_name else None
    parts = bursts.in_order([part for part in request.payload.parts if not part.unsent])
    messages = []
    for part in parts:
        file, quoted = fetched.get(part.message_id, Fetched()), string(part.message, "quotedMessageId")
        line_id = digest(part.message_id) if part.message_id else None
        kind, quotes = part.kind, None
        if part.is_edit:
            kind, quotes = "edit", line_id
        elif quoted:
            quotes = message_ids.quoted_answer(inbox, event.chat, part) or digest(quoted)
        said = text if part is request.payload.event and kind == "text" else intent.of(part).text
        details = _details(part) | ({"problem": file.problem} if file.problem else {})
        messages.append(
            Message(
                "customer",
                file.transcript or said,
                kind,
                part.happened_at(clock.now()),
                event.id,
                mask(event.sender) if event.sender else None,
                name,
                line_id,
                quotes,
                file.attachment.path.name if file.attachment else None,
                file.attachment.media_type if file.attachment else None,
                orjson.dumps(details).decode() if details else None,
            )
        )
    undelivered = answers.undelivered(inbox, event.chat) if employee.is_model else ()
    return Incoming(
        messages,
        parts,
        not event.one_to_one,
        view.config.general.zone,
        undelivered,
        quoted_photos=_quoted_photos(inbox, request),
        keeps_transcript=view.config.transcripts.enabled,
    )


def _quoted_photos(inbox: Inbox, request: Request) -> dict[str, Callable[[], tuple[bytes, str] | None]]:
    """A photo cannot mention us. So in a group, people ask about one by quoting it."""
    event, (view, account, _, employee, _) = request.event, request.grant
    if event.one_to_one or not employee.can_read("image"):
        return {}
    return {
        digest(quoted): partial(attachments.fetch_image, view.client(account), quoted)
        for part in request.payload.parts
        if (quoted := string(part.message, "quotedMessageId")) and not unsend.is_unsent(inbox, event, quoted)
    }


def _details(part: LineEvent) -> dict[str, Any]:
    """The fields that mean something to a person, besides the text."""
    message, details = part.message, dict[str, Any]()
    if part.type == "postback":
        # A date or a time that was picked, or the rich menu that was switched to.
        picked = table(table(part.fields, "postback"), "params")
        return {name: value for name, value in picked.items() if isinstance(value, str)}
    if file_name := string(message, "fileName"):
        details["file_name"] = file_name
    if isinstance(duration := message.get("duration"), int):
        details["seconds"] = round(duration / 1000)
    if isinstance(keywords := message.get("keywords"), list):
        details["keywords"] = [word for word in keywords if isinstance(word, str)]
    if url := string(table(message, "contentProvider"), "originalContentUrl"):
        details["url"] = url
    text = string(message, "text")
    for mention in part.mentions:
        if (user := string(mention, "userId")) and mention.get("isSelf") is not True:
            span = mention_span(text, mention)
            details.setdefault("mentions", {})[text[span.start : span.stop]] = member(mask(user))
    return details


async def _display_name(request: Request) -> str | None:
    event, (view, account, *_) = request.event, request.grant
    cache = _names_of_period(int(clock.steady() // _NAME_KEPT_SECONDS))
    if (key := (event.chat, event.sender)) not in cache:
        asking = run_in_thread(
            lambda: profiles.display_name(view.client(account), event.conversation, event.sender)
        )
        done, _ = await asyncio.wait([asking], timeout=_NAME_WAIT_SECONDS)
        asking.cancel()
        if not done or asking.exception() or not asking.result():
            return None
        if len(cache) >= _NAMES_KEPT:
            cache.clear()
        cache[key] = asking.result()
    return cache[key]


@lru_cache(maxsize=1)
def _names_of_period(_period: int) -> dict[tuple[str, str], str]:
    """A cache that is replaced by an empty one each period, so that a changed name is noticed."""
    return {}
