"""The users' side of LINE: people, groups, and the events that they cause."""

import itertools
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

from simulator.line.records import Content, Event, ReplyToken, line_id

_REPLIABLE = {
    "message",
    "messageEdited",
    "follow",
    "join",
    "memberJoined",
    "postback",
    "videoPlayComplete",
    "beacon",
    "membership",
}
# Default values for fields that LINE's schema requires.
_EVENT_FIELDS: dict[str, dict[str, Any]] = {"follow": {"follow": {"isUnblocked": False}}}
_CONTENT_TYPES = {"image": "image/jpeg", "video": "video/mp4", "audio": "audio/x-m4a"}
_REDELIVERY_SECONDS = 20 * 60
_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


class Chats:
    """Its methods build events, and do not post them. A `group` that starts with R is a room."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        # Guards all of the simulator's state, and is notified of each API call.
        self._changed = threading.Condition()
        # For each known chat, the users whom a Push reaches. It is empty for a user who has blocked the
        # account.
        self._members: dict[str, set[str]] = {}
        self._tokens: dict[str, ReplyToken] = {}
        self._contents: dict[str, Content] = {}
        # The display names that LINE gives for users. Nobody else has a profile.
        self.names: dict[str, str] = {}
        self._message_ids = itertools.count(10**17 + secrets.randbelow(10**17))

    def user(self, name: str = "Customer") -> str:
        user = line_id("U")
        self.names[user] = name
        self._members[user] = {user}
        return user

    def group(self, *members: str) -> str:
        group = line_id("C")
        self._members[group] = set(members or [self.user()])
        return group

    def text(
        self, user: str | None, text: str, group: str | None = None, age: float = 0, **fields: Any
    ) -> Event:
        message = {
            "type": "text",
            "id": self._message_id(),
            "quoteToken": secrets.token_urlsafe(),
            "text": text,
        }
        return self.event("message", user, group, age, message=message | fields)

    def media(
        self,
        user: str | None,
        kind: str,
        data: bytes,
        group: str | None = None,
        content_type: str | None = None,
        not_ready: int = 0,
        **fields: Any,
    ) -> Event:
        """An image, video, audio or file, whose first `not_ready` downloads answer 202."""
        message: dict[str, Any] = {"type": kind, "id": self._message_id()}
        if kind == "file":
            message |= {"fileName": "file.bin", "fileSize": len(data)}
        else:
            message["contentProvider"] = {"type": "line"}
        if kind in ("image", "video"):
            message["quoteToken"] = secrets.token_urlsafe()
        message |= fields
        if message.get("contentProvider", {}).get("type") != "external":
            content_type = content_type or _CONTENT_TYPES.get(kind, "application/octet-stream")
            self._contents[message["id"]] = Content(data, content_type, not_ready)
        return self.event("message", user, group, message=message)

    def photo_set(self, user: str | None, photos: Sequence[bytes], group: str | None = None) -> list[Event]:
        """Photos that were sent together, in the set's own order. LINE may post them in any order."""
        whole = {"id": secrets.token_hex(16), "total": len(photos)}
        return [
            self.media(user, "image", photo, group, imageSet=whole | {"index": index})
            for index, photo in enumerate(photos, 1)
        ]

    def sticker(self, user: str | None, group: str | None = None, **fields: Any) -> Event:
        message = {"type": "sticker", "id": self._message_id(), "quoteToken": secrets.token_urlsafe()}
        artwork = {"packageId": "446", "stickerId": "1988", "stickerResourceType": "STATIC"}
        return self.event("message", user, group, message=message | artwork | fields)

    def postback(self, user: str | None, data: str, group: str | None = None, **picked: str) -> Event:
        """`picked` is what a picker adds, such as `date`."""
        return self.event(
            "postback", user, group, postback={"data": data} | ({"params": picked} if picked else {})
        )

    def edit(self, original: Event, text: str, age: float = 0) -> Event:
        """The edited message has the id of the original, and no mention."""
        source = original["source"]
        message = {"type": "text", "id": original["message"]["id"], "quoteToken": secrets.token_urlsafe()}
        group = source.get("groupId") or source.get("roomId")
        return self.event("messageEdited", source.get("userId"), group, age, message=message | {"text": text})

    def unsend(self, original: Event) -> Event:
        message_id, source = original["message"]["id"], original["source"]
        if content := self._contents.get(message_id):
            content.unsent = True
        group = source.get("groupId") or source.get("roomId")
        return self.event("unsend", source.get("userId"), group, unsend={"messageId": message_id})

    def event(
        self, kind: str, user: str | None, group: str | None = None, age: float = 0, **fields: Any
    ) -> Event:
        """Any event. It and its reply token are already `age` seconds old."""
        happened = self._now() - age
        timestamp = int(happened * 1000)
        event = {
            "type": kind,
            "mode": "active",
            "timestamp": timestamp,
            "source": _source(user, group),
            "webhookEventId": _ulid(timestamp),
            "deliveryContext": {"isRedelivery": False},
            **_EVENT_FIELDS.get(kind, {}),
            **fields,
        }
        with self._changed:
            self._update_members(kind, user, group)
            if kind in _REPLIABLE and event["mode"] == "active" and (chat := group or user):
                token = event.setdefault("replyToken", secrets.token_hex(16))
                self._tokens[token] = ReplyToken(chat, happened, issued=happened)
        return event

    def redelivered(self, event: Event) -> Event:
        """The same event again. Its token gets a new minute, unless it is used or the event is too old."""
        token = self._tokens.get(event.get("replyToken", ""))
        if token and self._now() - token.event_time < _REDELIVERY_SECONDS:
            token.issued = self._now()
        return event | {"deliveryContext": {"isRedelivery": True}}

    def _update_members(self, kind: str, user: str | None, group: str | None) -> None:
        if group and kind == "leave":
            self._members.pop(group, None)
        elif group:
            self._members.setdefault(group, set()).update([user] if user else [])
        elif user:
            self._members[user] = set() if kind == "unfollow" else {user}

    def _message_id(self) -> str:
        return str(next(self._message_ids))


def _source(user: str | None, group: str | None) -> dict[str, str]:
    sender = {"userId": user} if user else {}
    if group is None:
        return {"type": "user", **sender}
    kind = "room" if group.startswith("R") else "group"
    return {"type": kind, f"{kind}Id": group, **sender}


def _ulid(timestamp: int) -> str:
    value = timestamp << 80 | secrets.randbits(80)
    return "".join(_CROCKFORD[value >> shift & 31] for shift in range(125, -1, -5))
