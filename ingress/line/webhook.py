"""Webhook envelopes and their events. LINE adds fields and types unannounced, so few are required."""

import re
from typing import Any

import orjson

from ingress.line import exact_json
from ingress.platform.errors import Refused

MAX_BODY_BYTES = 4 << 20
REPLY_SECONDS = 60
# The type of an event of our own making, which carries a message from staff.
FROM_STAFF = "staffMessage"
# The types that LINE documents. They serve only to point out a typing mistake in the settings.
EVENT_TYPES = (
    *("message", "unsend", "follow", "unfollow", "join", "leave", "memberJoined", "memberLeft", "postback"),
    *("videoPlayComplete", "beacon", "accountLink", "membership", "module", "activated", "deactivated"),
    *("botSuspended", "botResumed", "delivery"),
)

# An escaped backslash, a surrogate pair, or (captured) half of a pair.
_ESCAPES = re.compile(
    rb"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE
)


class LineEvent:
    """One event. A field of the wrong type reads as absent, so that it causes no error later."""

    __slots__ = ("conversation", "fields", "message", "request", "sender", "stored", "type")

    def __init__(
        self, fields: dict[str, Any], stored: bytes | None = None, request: bytes | None = None
    ) -> None:
        # The JSON that `fields` was read from. Unlike `fields`, it holds every number exactly.
        self.stored = stored
        # The column ingress_payload.request.
        self.request = request
        source = table(fields, "source")
        self.fields = fields
        self.type = string(fields, "type")
        self.message = table(fields, "message")
        self.sender = string(source, "userId")
        self.conversation = string(source, "groupId") or string(source, "roomId") or self.sender

    @classmethod
    def load(cls, payload: bytes, request: bytes | None = None) -> "LineEvent":
        return cls(orjson.loads(payload), payload, request)

    def dump(self) -> bytes:
        return self.stored or orjson.dumps(self.fields)

    @property
    def kind(self) -> str:
        """The message's type, or else the event's. It is shown to operators, so it must be a word."""
        kind = string(self.message, "type") if self.type == "message" else self.type
        return kind if kind.isascii() and kind.isalpha() and len(kind) < 32 else "unknown"

    @property
    def message_id(self) -> str:
        return string(self.message, "id")

    @property
    def reply_token(self) -> str:
        return string(self.fields, "replyToken")

    @property
    def redelivered(self) -> bool:
        return table(self.fields, "deliveryContext").get("isRedelivery") is True

    @property
    def mentions(self) -> list[dict[str, Any]]:
        found = table(self.message, "mention").get("mentionees")
        return [one for one in found if isinstance(one, dict)] if isinstance(found, list) else []

    @property
    def is_edit(self) -> bool:
        return self.type == "messageEdited"

    @property
    def timestamp(self) -> float | None:
        """In seconds, by LINE's clock."""
        stamp = self.fields.get("timestamp")
        return max(0, stamp / 1000) if isinstance(stamp, int | float) else None

    def happened_at(self, received_at: float) -> float:
        return received_at if self.timestamp is None else min(received_at, self.timestamp)

    @property
    def unsent(self) -> bool:
        return self.message.get("type") == "unsent"

    def erase_message(self) -> None:
        self.message = self.fields["message"] = {"type": "unsent", "id": self.message_id}
        self.stored = None

    def reply_deadline(self, received_at: float) -> float:
        """Until when the reply token may be tried; 0 if never."""
        if self.redelivered or not self.reply_token:
            return 0
        return self.happened_at(received_at) + REPLY_SECONDS


def parse_envelope(body: bytes, origin: str = "") -> tuple[str, list[tuple[LineEvent, bytes]]]:
    """The destination, and each event with the JSON to store for it."""
    # Half of a surrogate pair is valid JSON but not valid text. It is replaced, so that the envelope is not
    # refused.
    if b"\\" in body:
        body = _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], body)
    try:
        envelope = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise Refused("the body is not JSON") from None
    if not isinstance(envelope, dict) or not isinstance(events := envelope.get("events"), list):
        raise Refused("the envelope has no list of events")
    if not (destination := string(envelope, "destination")) and events:
        raise Refused("the envelope has no destination")
    if not all(isinstance(fields, dict) and string(fields, "webhookEventId") for fields in events):
        raise Refused("an event has no webhookEventId")
    try:
        exact = exact_json.loads(body) if exact_json.may_be_rounded(body) else envelope
        request, stored = _request(exact, origin), list(map(orjson.dumps, exact["events"]))
    except (orjson.JSONEncodeError, RecursionError):
        raise Refused("an event is nested more than 254 deep") from None
    return destination, [
        (LineEvent(fields, text, request), text) for fields, text in zip(events, stored, strict=True)
    ]


def _request(envelope: dict[str, Any], origin: str) -> bytes | None:
    request: dict[str, Any] = {"origin": origin} if origin else {}
    if len(envelope) > 2:
        request["fields"] = {
            name: value for name, value in envelope.items() if name not in ("destination", "events")
        }
    return orjson.dumps(request) if request else None


def string(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def table(fields: dict[str, Any], key: str) -> dict[str, Any]:
    value = fields.get(key)
    return value if isinstance(value, dict) else {}
