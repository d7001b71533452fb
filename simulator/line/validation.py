"""LINE's checks on a request body. Each yields the faults it finds, as LINE's `details`."""

from collections.abc import Iterator
from typing import Any

import orjson

Details = Iterator[dict[str, str]]

_REQUIRED = {
    "sticker": ("packageId", "stickerId"),
    "image": ("originalContentUrl", "previewImageUrl"),
    "video": ("originalContentUrl", "previewImageUrl"),
    "audio": ("originalContentUrl", "duration"),
    "location": ("title", "address", "latitude", "longitude"),
}
_FLEX_BYTES = {"bubble": 30_000, "carousel": 50_000}


def send(body: dict[str, Any], address: str) -> Details:
    yield from _text(body.get(address), address, 1000)
    messages = body.get("messages")
    yield from _size(messages, "messages", 5)
    for path, message in _objects(messages, "messages"):
        yield from _message(message, path)


def loading(body: dict[str, Any]) -> Details:
    yield from _text(body.get("chatId"), "chatId", 1000)
    if body.get("loadingSeconds", 20) not in range(5, 61, 5):
        yield _detail("loadingSeconds", "Must be a multiple of 5 between 5 and 60")


def webhook(body: dict[str, Any]) -> Details:
    yield from _text(body.get("endpoint"), "endpoint", 500)
    if not str(body.get("endpoint")).startswith("https://"):
        yield _detail("endpoint", "Must be a valid HTTPS URL")


def _message(message: dict[str, Any], path: str) -> Details:
    match message.get("type"):
        case "text" | "textV2":
            yield from _text(message.get("text"), f"{path}.text", 5000)
        case "template":
            yield from _text(message.get("altText"), f"{path}.altText", 1500)
            yield from _buttons(_object(message.get("template")), f"{path}.template")
        case "flex":
            yield from _text(message.get("altText"), f"{path}.altText", 1500)
            contents = _object(message.get("contents"))
            if len(orjson.dumps(contents)) > _FLEX_BYTES.get(str(contents.get("type")), 0):
                yield _detail(f"{path}.contents", "Must be a bubble of 30 KB or a carousel of 50 KB at most")
            if contents.get("type") == "carousel":
                yield from _size(contents.get("contents"), f"{path}.contents.contents", 12)
        case str(kind) if kind in _REQUIRED:
            for name in _REQUIRED[kind]:
                if name not in message:
                    yield _detail(f"{path}.{name}", "Must be specified")
        case _:
            yield _detail(f"{path}.type", "Must be a message type that the simulator knows")
    if "quickReply" in message:
        items = _object(message["quickReply"]).get("items")
        yield from _size(items, f"{path}.quickReply.items", 13)
        for item_path, item in _objects(items, f"{path}.quickReply.items"):
            if item.get("type") != "action":
                yield _detail(f"{item_path}.type", "Must be action")
            yield from _action(_object(item.get("action")), f"{item_path}.action")


def _buttons(template: dict[str, Any], path: str) -> Details:
    if template.get("type") != "buttons":
        yield _detail(f"{path}.type", "Must be buttons, the only template that the simulator knows")
        return
    limit = 60 if template.keys() & {"title", "thumbnailImageUrl"} else 160
    yield from _text(template.get("text"), f"{path}.text", limit, graphemes=True)
    if "title" in template:
        yield from _text(template["title"], f"{path}.title", 40, graphemes=True)
    yield from _size(template.get("actions"), f"{path}.actions", 4)
    for action_path, action in _objects(template.get("actions"), f"{path}.actions"):
        yield from _action(action, action_path)


def _action(action: dict[str, Any], path: str) -> Details:
    yield from _text(action.get("label"), f"{path}.label", 20, graphemes=True)
    match action.get("type"):
        case "postback":
            yield from _text(action.get("data"), f"{path}.data", 300)
            if "displayText" in action:
                yield from _text(action["displayText"], f"{path}.displayText", 300, graphemes=True)
        case "message":
            yield from _text(action.get("text"), f"{path}.text", 300, graphemes=True)
        case "uri":
            yield from _text(action.get("uri"), f"{path}.uri", 1000)
        case _:
            yield _detail(f"{path}.type", "Must be an action type that the simulator knows")


def _text(value: object, path: str, limit: int, graphemes: bool = False) -> Details:
    if not isinstance(value, str) or not value.strip():
        yield _detail(path, "May not be empty")
    # Code points are counted in place of graphemes. There are never fewer of them, so this is at least as
    # strict as LINE.
    elif (len(value) if graphemes else len(value.encode("utf-16-le")) // 2) > limit:
        yield _detail(path, f"Length must be between 0 and {limit}")


def _size(value: object, path: str, limit: int) -> Details:
    if not isinstance(value, list) or not 1 <= len(value) <= limit:
        yield _detail(path, f"Size must be between 1 and {limit}")


def _objects(value: object, path: str) -> list[tuple[str, dict[str, Any]]]:
    items = value if isinstance(value, list) else []
    return [(f"{path}[{index}]", _object(item)) for index, item in enumerate(items)]


def _object(value: object) -> dict[str, Any]:
    """Treat any other value as an empty object, which then fails the checks for its missing fields."""
    return value if isinstance(value, dict) else {}


def _detail(path: str, message: str) -> dict[str, str]:
    return {"message": message, "property": path}
