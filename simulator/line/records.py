"""The simulator's data types: accounts, planned faults, and records of what it has received."""

import secrets
import threading
import uuid
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import orjson
from attrs import Factory, define, field, frozen

from ingress.line.messages import Message

Event = dict[str, Any]


def line_id(prefix: str) -> str:
    return prefix + secrets.token_hex(16)


@frozen
class Account:
    secret: str = Factory(lambda: secrets.token_hex(16))
    token: str = Factory(lambda: secrets.token_urlsafe(48))
    destination: str = Factory(lambda: line_id("U"))
    channel_id: str = Factory(lambda: str(10**9 + secrets.randbelow(10**9)))


@frozen
class Fault:
    """How to make a request fail.

    The request first waits for `delay` and `hold`. If there is no `status` and no `drop`, it then succeeds.
    """

    status: int | None = None
    message: str = "Internal server error"
    headers: Mapping[str, str] = Factory(dict)
    # Closes the connection with no response, before or after acting on the request.
    drop: Literal["before", "after"] | None = None
    delay: float = 0
    hold: threading.Event | None = None


@define
class Call:
    endpoint: str
    path: str
    headers: Mapping[str, str] = field(repr=False)
    # The parsed JSON, or None.
    body: Any
    raw: bytes = field(repr=False)
    # None while a fault holds the request, and for one that was dropped before it was acted on.
    status: int | None = None
    request_id: str = Factory(lambda: str(uuid.uuid4()))


@frozen
class Sent:
    via: str
    to: str
    messages: list[Message]
    reply_token: str | None
    retry_key: str | None
    request_id: str
    account: Account = field(repr=False)
    # LINE's id for each message, by which a user quotes it.
    ids: list[str] = Factory(list)

    @property
    def texts(self) -> list[str]:
        shown = (message.get("template", message) for message in self.messages)
        return [part["text"] for part in shown if "text" in part]


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]


def answer(status: int, fields: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> Answer:
    return Answer(status, orjson.dumps(fields), {"Content-Type": "application/json", **(headers or {})})


def refusal(status: int, message: str) -> Answer:
    return answer(status, {"message": message})


@define
class ReplyToken:
    chat: str
    event_time: float
    issued: float
    # The account of the webhook that carried the token. It is None until that webhook is built.
    account: Account | None = None


@define
class Content:
    data: bytes
    content_type: str
    not_ready: int
    unsent: bool = False
