"""Outgoing messages, within LINE's size limits."""

from typing import Any

Message = dict[str, Any]

TEXT_UNITS = 5000
PER_REQUEST = 5
_LABEL_CHARACTERS = 20


def texts(text: str) -> list[Message]:
    """The text as LINE messages. Blank parts are left out, since LINE refuses them."""
    return [{"type": "text", "text": part} for part in _split(text) if not part.isspace()]


def with_buttons(text: str, buttons: dict[str, str]) -> list[Message]:
    """The text, with postback buttons (label to data) under its last message."""
    messages = texts(text)
    actions = [
        {"type": "postback", "label": label[:_LABEL_CHARACTERS], "data": data, "displayText": label}
        for label, data in buttons.items()
    ]
    messages[-1]["quickReply"] = {"items": [{"type": "action", "action": action} for action in actions]}
    return messages


def button_card(text: str, label: str, data: str) -> Message:
    """A short notice whose button stays in the chat. A quick reply vanishes when anyone posts."""
    action = {"type": "postback", "label": label, "data": data}
    return {
        "type": "template",
        "altText": text,
        "template": {"type": "buttons", "text": text, "actions": [action]},
    }


def _split(text: str) -> list[str]:
    parts, start = [], 0
    while start < len(text):
        # LINE counts UTF-16 units; "ignore" drops half of a surrogate pair at the cut.
        window = text[start : start + TEXT_UNITS].encode("utf-16-le")
        part = window[: 2 * TEXT_UNITS].decode("utf-16-le", "ignore")
        if start + len(part) < len(text):
            part = part[: _break(part)]
        parts.append(part)
        start += len(part)
    return parts


def _break(part: str) -> int:
    """Just after the last paragraph, line or sentence, if one ends near the limit."""
    for mark in ("\n\n", "\n", "。", ". ", " "):
        if (found := part.rfind(mark, len(part) * 4 // 5)) > 0:
            return found + len(mark)
    return len(part)
