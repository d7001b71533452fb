"""One Reply or Push, and what its response proves."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ingress.line.api import Client
from ingress.platform import transport

Kind = Literal[
    "accepted", "token_invalid", "unauthorized", "quota_exceeded", "rejected", "not_sent", "unknown"
]


class Sent(NamedTuple):
    kind: Kind
    detail: str | None = None
    receipt: str | None = None
    response: bytes = b""
    # Whether LINE may have accepted the request although we got no response.
    doubt: bool = False

    @property
    def malformed(self) -> bool:
        """LINE found fault with the messages, and left the token unused."""
        return self.kind == "rejected" and self.detail == "HTTP 400" and not self.doubt


# The result of a request that was not made because the edge did not permit it.
FENCED = Sent("not_sent", "the edge did not confirm it")


def send(client: Client, address: str, body: Mapping[str, Any], retry_key: str | None) -> Sent:
    """Push to `address` with the retry key. Without a key, Reply with `address` as the token.

    If the result is unknown, it is tried once more at once, because the usual cause is one broken connection.
    That is safe: LINE accepts a token or a key only once.
    """
    sent = _try(client, address, body, retry_key)
    if sent.kind == "unknown":
        return _try(client, address, body, retry_key)._replace(doubt=True)
    return sent


def _try(client: Client, address: str, body: Mapping[str, Any], retry_key: str | None) -> Sent:
    try:
        response = client.push(address, body, retry_key) if retry_key else client.reply(address, body)
    except transport.NotSent as error:
        return Sent("not_sent", f"cannot connect: {error}")
    except transport.Interrupted as error:
        return Sent("unknown", f"interrupted: {error}")
    status = response.status
    if 200 <= status < 300 or (status == 409 and retry_key):
        return Sent("accepted", None, response.receipt, response.body)
    kind: Kind = "rejected"
    if response.token_invalid:
        kind = "token_invalid"
    elif status == 401:
        kind = "unauthorized"
    elif response.quota_exceeded:
        kind = "quota_exceeded"
    elif status == 429:
        kind = "not_sent"
    elif status >= 500:
        kind = "unknown"
    return Sent(kind, f"HTTP {status}", response.receipt, response.body)
