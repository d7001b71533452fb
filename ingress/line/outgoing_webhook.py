"""The request that hands a stored event to another receiver, built and signed as LINE does it."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson

from ingress.line import exact_json
from ingress.line.signature import sign
from ingress.line.webhook import LineEvent, table


class OutgoingWebhook(NamedTuple):
    headers: dict[str, str]
    body: bytes


def build(
    url: str,
    secret: str,
    destination: str,
    event: LineEvent,
    *,
    redelivery: bool = False,
) -> OutgoingWebhook:
    """`redelivery` says that the receiver may have had the event before."""
    return envelope(url, secret, destination, [event_json(event, redelivery=redelivery)], event.request)


def event_json(event: LineEvent, *, redelivery: bool = False, with_reply_token: bool = True) -> bytes:
    stored = event.dump()
    if redelivery or not with_reply_token:
        fields = exact_json.loads(stored)
        if redelivery:
            fields["deliveryContext"] = table(fields, "deliveryContext") | {"isRedelivery": True}
        if not with_reply_token:
            fields.pop("replyToken", None)
        stored = orjson.dumps(fields)
    return stored


def envelope(
    url: str, secret: str, destination: str, events: list[bytes], stored_request: bytes | None
) -> OutgoingWebhook:
    """For events of one channel that were received alike: `stored_request` is their `LineEvent.request`."""
    request = exact_json.loads(stored_request) if stored_request else {}
    body = orjson.dumps(
        {
            "destination": destination,
            "events": list(map(orjson.Fragment, events)),
            **request.get("fields", {}),
        }
    )
    headers = {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "duduclaw-ingress",
        "X-Line-Signature": sign(secret, body),
    }
    if origin := request.get("origin"):
        headers["X-Forwarded-Proto"], headers["X-Forwarded-Host"] = origin.split("://")
        if _is_application_server(url):
            headers["Host"] = headers["X-Forwarded-Host"]
    return OutgoingWebhook(headers, body)


@lru_cache(maxsize=1024)
def _is_application_server(url: str) -> bool:
    """Whether the address is that of the program itself, such as http://127.0.0.1:8000.

    A host name, TLS or port 80 suggests a web server or a platform, which chooses the site by `Host`.
    """
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.port not in (None, 80):
            return parts.hostname == "localhost" or bool(ipaddress.ip_address(parts.hostname or ""))
    return False
