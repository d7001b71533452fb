"""LINE as the sender of webhooks."""

import contextlib
import http.client
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import orjson
from attrs import evolve

from ingress.line.signature import sign
from simulator.line.chats import Chats
from simulator.line.records import Account, Event

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_POST_SECONDS = 30
_LINE_DEADLINE_SECONDS = 2


class Webhooks(Chats):
    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__(now)
        self.webhook_url: str | None = None
        self._accounts: dict[str, Account] = {}
        self._channels: dict[str, Account] = {}
        self.account = self.add_account()
        self.secret = self.account.secret
        self.token = self.account.token
        self.destination = self.account.destination

    def add_account(self, account: Account | None = None) -> Account:
        account = account or Account()
        self._accounts[f"Bearer {account.token}"] = self._channels[account.channel_id] = account
        return account

    def revoke(self, token: str) -> None:
        """From now on, a call with this channel token gets 401."""
        del self._accounts[f"Bearer {token}"]

    def reissue(self, account: Account | None = None, *, secret: str | None = None) -> Account:
        """The same channel with a new token, and perhaps a new secret. The old token works until revoked."""
        account = account or self.account
        return self.add_account(evolve(account, token=Account().token, secret=secret or account.secret))

    def envelope(self, *events: Event, account: Account | None = None) -> tuple[bytes, dict[str, str]]:
        """A signed webhook request. From now on, the events' reply tokens work for this account alone."""
        account = account or self.account
        for event in events:
            if token := self._tokens.get(str(event.get("replyToken"))):
                token.account = account
        body = orjson.dumps({"destination": account.destination, "events": events})
        return body, {
            "Content-Type": "application/json; charset=utf-8",
            "X-Line-Signature": sign(account.secret, body),
        }

    def post(self, *events: Event, account: Account | None = None) -> int:
        """The status that `webhook_url` answers. Raises OSError if it gives none."""
        return _post(self.webhook_url or "", *self.envelope(*events, account=account), _POST_SECONDS)

    def _verify(self, url: str, account: Account) -> dict[str, Any]:
        """The outcome of LINE's webhook test."""
        try:
            status = _post(url, *self.envelope(account=account), _LINE_DEADLINE_SECONDS)
        except OSError as error:
            reason = "REQUEST_TIMEOUT" if isinstance(error, TimeoutError) else "COULD_NOT_CONNECT"
            return {"success": False, "statusCode": 0, "reason": reason, "detail": str(error)}
        reason = "OK" if 200 <= status < 300 else "ERROR_STATUS_CODE"
        return {"success": reason == "OK", "statusCode": status, "reason": reason, "detail": str(status)}


def _post(url: str, body: bytes, headers: dict[str, str], timeout: float) -> int:
    # `transport` is not used, because it may go through a proxy, and nothing simulated may leave this host.
    target = urlsplit(url)
    if target.scheme != "http" or target.hostname not in _LOOPBACK:
        raise ConnectionError(f"the simulator posts only to plain HTTP on loopback, not to {url!r}")
    with contextlib.closing(http.client.HTTPConnection(target.netloc, timeout=timeout)) as connection:
        connection.request("POST", target.path or "/", body, headers)
        return connection.getresponse().status
