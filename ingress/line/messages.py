"""Outgoing messages, within LINE's size limits."""

import string
from typing import Any

Message = dict[str, Any]

TEXT_UNITS = 5000
PER_REQUEST = 5
LABEL_UNITS = 20
_CARD_UNITS = 160
_ASCII_WORD = string.ascii_letters + string.digits + string.punctuation


def texts(text: str) -> list[Message]:
    """The text as LINE messages. Blank parts are left out, since LINE refuses them."""
    return [{"type": "text", "text": part} for part in _split(text) if not part.isspace()]


def with_buttons(text: str, buttons: dict[str, str], *, spoken: bool = False) -> list[Message]:
    """The text, with buttons (label to data) under its last message.

    A tap sends the data as a postback or, if `spoken`, as a text message from the user who tapped.
    """
    messages = texts(text)
    actions = [
        {"type": "message", "label": shorten(label, LABEL_UNITS), "text": data}
        if spoken
        else {"type": "postback", "label": shorten(label, LABEL_UNITS), "data": data, "displayText": label}
        for label, data in buttons.items()
    ]
    messages[-1]["quickReply"] = {"items": [{"type": "action", "action": action} for action in actions]}
    return messages


def with_buttons_last(messages: list[Message]) -> list[Message]:
    """LINE shows only the last message's quick replies, so the latest ones are moved there."""
    latest = next((one for one in reversed(messages) if "quickReply" in one), None)
    if latest is None or latest is messages[-1]:
        return messages
    *earlier, last = [{key: value for key, value in one.items() if key != "quickReply"} for one in messages]
    return [*earlier, last | {"quickReply": latest["quickReply"]}]


def button_card(text: str, label: str, data: str) -> Message:
    """A short notice whose button stays in the chat. A quick reply vanishes when anyone posts."""
    text = shorten(text, _CARD_UNITS)
    action = {"type": "postback", "label": shorten(label, LABEL_UNITS), "data": data}
    return {
        "type": "template",
        "altText": text,
        "template": {"type": "buttons", "text": text, "actions": [action]},
    }


def shorten(text: str, units: int) -> str:
    """As many whole visible characters as fit in so many UTF-16 units, which is how LINE counts."""
    return _cut(text, _fitting(text, units))


def _split(text: str) -> list[str]:
    parts, start = [], 0
    while start < len(text):
        # One more than can fit, to see whether the last visible character goes on.
        window = text[start : start + TEXT_UNITS + 1]
        end = _fitting(window, TEXT_UNITS)
        parts.append(_cut(window, _break(window[:end])) if end < len(window) else window)
        start += len(parts[-1])
    return parts


def _fitting(text: str, units: int) -> int:
    # "ignore" drops half of a surrogate pair at the cut.
    return len(text[:units].encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))


def _break(part: str) -> int:
    """Just after the last paragraph, line or sentence, if one ends near the limit."""
    earliest = len(part) * 4 // 5
    for mark in ("\n\n", "\n", "。", ". ", " "):
        if (found := part.rfind(mark, earliest)) > 0:
            return found + len(mark)
    # Chinese, Japanese and Thai need no space before an address or a number, which should stay whole.
    before_word = len(part.rstrip(_ASCII_WORD))
    return before_word if before_word > earliest else len(part)


def _cut(text: str, end: int) -> str:
    """The text up to `end`, less a visible character (a grapheme cluster) that lies across that place."""
    if end >= len(text):
        return text
    # Imported here: most texts need no cut, and the library takes memory in every process.
    import regex

    *whole, _ = regex.findall(r"\X", text[: end + 1])
    # One character can be longer than the limit, and then it has to be cut.
    return "".join(whole) or text[:end]
