"""Messages that are more than text: LINE's limits on them, and the text that can stand in for them."""

import re
import string as characters
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import orjson

from ingress.line.messages import LABEL_UNITS, PER_REQUEST, TEXT_UNITS, Message, shorten, texts, with_buttons
from ingress.line.webhook import string, table

_MAX_BUTTONS = 13
_ACTION_UNITS = 300
_ALT_TEXT_UNITS = 1500
_ADDRESS_CHARACTERS = 2000
_MAX_BUBBLES = 12
_FLEX_BYTES = {"bubble": 30_000, "carousel": 50_000}
_HTTPS = re.compile(r"https://[^\s/@\\?#]+(?:[/?]\S*)?")
# LINE accepts any address, but it shows only JPEG and PNG.
_OTHER_FORMAT = re.compile(r"[^?#]*\.(?:gif|webp|svg|avif|heic|bmp|tiff?|pdf|html?)(?:[?#]|$)", re.IGNORECASE)
_ADDRESS_FIELDS = {
    "image": ("originalContentUrl", "previewImageUrl"),
    "video": ("originalContentUrl", "previewImageUrl"),
    "audio": ("originalContentUrl",),
}


def is_picture_address(address: str) -> bool:
    return _is_address(_encoded(address)) and not _OTHER_FORMAT.match(address)


def picture(address: str) -> Message:
    return {"type": "image", "originalContentUrl": _encoded(address), "previewImageUrl": _encoded(address)}


def with_choices(messages: list[Message], choices: Sequence[str], *, spoken: bool) -> list[Message]:
    """The choices as buttons under the last message, or as a list if buttons cannot show them all."""
    labels = {shorten(choice, LABEL_UNITS) for choice in choices}
    if len(labels) == len(choices) <= _MAX_BUTTONS and all(_fits(one, _ACTION_UNITS) for one in choices):
        listed = with_buttons(_listed(choices), {choice: choice for choice in choices}, spoken=spoken)
        return (
            [*messages[:-1], messages[-1] | {"quickReply": listed[-1]["quickReply"]}] if messages else listed
        )
    return messages + texts(_listed(choices))


def checked(message: Message) -> list[Message]:
    """The message, or its text if it breaks one of LINE's limits on size. LINE judges the rest."""
    return [message] if _is_within_limits(message) else texts(as_text(message))


def plainer(messages: list[Message], start: int) -> list[Message] | None:
    """What to try after LINE has refused the request that began at `start`. None if it was plain text."""
    end = start + PER_REQUEST
    refused = messages[start:end]
    if any("quoteToken" in message for message in refused):
        instead = [{key: value for key, value in one.items() if key != "quoteToken"} for one in refused]
    elif all(message.keys() == {"type", "text"} and message["type"] == "text" for message in refused):
        return None
    else:
        instead = texts("\n\n".join(filter(None, map(as_text, refused))))
    return [*messages[:start], *instead, *messages[end:]] if instead else None


def as_text(message: Message) -> str:
    """Empty for a message that has no words, such as a sticker."""
    fields = ("text", "altText", "title", "address", "originalContentUrl")
    actions = [table(item, "action") for item in _buttons(message) if isinstance(item, dict)]
    choices = [string(one, "text") or string(one, "displayText") or string(one, "label") for one in actions]
    return "\n".join(filter(None, [*(string(message, name) for name in fields), _listed(choices)]))


def _is_within_limits(message: Message) -> bool:
    try:
        orjson.dumps({"messages": [message]})
    except orjson.JSONEncodeError:
        return False
    kind = string(message, "type")
    if "quickReply" in message and not 0 < len(_buttons(message)) <= _MAX_BUTTONS:
        return False
    if kind in ("text", "textV2"):
        return _fits(string(message, "text"), TEXT_UNITS)
    if kind in ("flex", "template", "imagemap") and not _fits(string(message, "altText"), _ALT_TEXT_UNITS):
        return False
    if kind == "flex":
        contents = table(message, "contents")
        too_many = isinstance(bubbles := contents.get("contents"), list) and len(bubbles) > _MAX_BUBBLES
        return not too_many and len(orjson.dumps(contents)) <= _FLEX_BYTES.get(string(contents, "type"), 0)
    return bool(kind) and all(_is_address(string(message, name)) for name in _ADDRESS_FIELDS.get(kind, ()))


def _buttons(message: Message) -> list[Any]:
    items = table(message, "quickReply").get("items")
    return items if isinstance(items, list) else []


def _listed(choices: Sequence[str]) -> str:
    return "\n".join(f"• {choice}" for choice in choices if choice)


def _fits(text: str, units: int) -> bool:
    return bool(text.strip()) and len(text.encode("utf-16-le")) <= 2 * units


def _is_address(address: str) -> bool:
    return len(address) <= _ADDRESS_CHARACTERS and bool(_HTTPS.fullmatch(address))


def _encoded(address: str) -> str:
    """LINE wants a file name such as 蛋糕.jpg percent-encoded."""
    return quote(address, safe=characters.punctuation)
