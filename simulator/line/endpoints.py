"""The Messaging API: what LINE does with each request."""

import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from simulator.line import validation
from simulator.line.records import Account, Answer, Call, Sent, answer, refusal
from simulator.line.webhooks import Webhooks

ROUTES = {
    "reply": "POST /v2/bot/message/reply",
    "push": "POST /v2/bot/message/push",
    "content": r"GET /v2/bot/message/[^/]+/content",
    "profile": r"GET /v2/bot/(profile|(group|room)/[^/]+/member)/[^/]+",
    "loading": "POST /v2/bot/chat/loading/start",
    "quota": "GET /v2/bot/message/quota",
    "consumption": "GET /v2/bot/message/quota/consumption",
    "issue_token": "POST /oauth2/v3/token",
    "info": "GET /v2/bot/info",
    "get_webhook": "GET /v2/bot/channel/webhook/endpoint",
    "set_webhook": "PUT /v2/bot/channel/webhook/endpoint",
    "test_webhook": "POST /v2/bot/channel/webhook/test",
}
_CHECKS: dict[str, Callable[[dict[str, Any]], validation.Details]] = {
    "reply": lambda body: validation.send(body, "replyToken"),
    "push": lambda body: validation.send(body, "to"),
    "loading": validation.loading,
    "set_webhook": validation.webhook,
    "test_webhook": lambda body: validation.webhook(body) if "endpoint" in body else iter(()),
}
_MAX_REQUEST_BYTES = 2_000_000
_REPLY_SECONDS = 60
_STATELESS_SECONDS = 900
_RETRY_KEY_SECONDS = 24 * 3600
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class _Accepted(NamedTuple):
    at: float
    request_id: str
    receipt: dict[str, Any]


class Endpoints(Webhooks):
    """One method for each name in ROUTES."""

    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__(now)
        # One monthly limit and one count, for all accounts together.
        self.quota: int | None = None
        self.usage = 0
        self.sent: list[Sent] = []
        self._texts: dict[str, list[str]] = {}
        self._retry_keys: dict[tuple[str, str], _Accepted] = {}
        # When each stateless token expires, by its Authorization header.
        self._expiry: dict[str, float] = {}

    def texts(self, to: str) -> list[str]:
        """What that user or group has been shown, in order."""
        with self._changed:
            return list(self._texts.get(to, ()))

    def _act(self, call: Call) -> Answer:
        if call.endpoint not in ROUTES:
            return refusal(404, "Not found")
        if len(call.raw) > _MAX_REQUEST_BYTES:
            return refusal(413, "Request entity too large")
        if call.endpoint == "issue_token":
            return self._issue_token(call)
        bearer = call.headers.get("Authorization", "")
        if not (account := self._accounts.get(bearer)) or self._now() > self._expiry.get(
            bearer, float("inf")
        ):
            return refusal(401, "Authentication failed. Confirm that the access token is valid.")
        key = call.headers.get("X-Line-Retry-Key")
        if key is not None and not (call.endpoint == "push" and _UUID.fullmatch(key)):
            return refusal(400, "The value for the 'X-Line-Retry-Key' parameter is invalid")
        if check := _CHECKS.get(call.endpoint):
            if not call.headers.get("Content-Type", "").startswith("application/json"):
                return refusal(415, "The content type is not supported")
            body = {} if call.endpoint == "test_webhook" and not call.raw else call.body
            if not isinstance(body, dict):
                return refusal(400, "The request body could not be parsed as JSON")
            if details := list(check(body)):
                message = f"The request body has {len(details)} error(s)"
                return answer(400, {"message": message, "details": details})
        endpoint: Callable[[Call, Account], Answer] = getattr(self, f"_{call.endpoint}")
        return endpoint(call, account)

    def _issue_token(self, call: Call) -> Answer:
        form = dict(parse_qsl(call.raw.decode(errors="replace")))
        account = self._channels.get(form.get("client_id", ""))
        is_form = call.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
        if not (is_form and form.get("grant_type") == "client_credentials"):
            return answer(
                400, {"error": "invalid_request", "error_description": "some parameters missed or invalid"}
            )
        if not account or account.secret != form.get("client_secret"):
            return answer(400, {"error": "invalid_client", "error_description": "invalid client_secret"})
        token = secrets.token_urlsafe(48)
        self._accounts[f"Bearer {token}"] = account
        self._expiry[f"Bearer {token}"] = self._now() + _STATELESS_SECONDS
        return answer(200, {"token_type": "Bearer", "access_token": token, "expires_in": _STATELESS_SECONDS})

    def _reply(self, call: Call, account: Account) -> Answer:
        token = self._tokens.get(call.body["replyToken"])
        if (
            not token
            or (token.account or account).destination != account.destination
            or self._now() - token.issued > _REPLY_SECONDS
        ):
            return refusal(400, "Invalid reply token")
        del self._tokens[call.body["replyToken"]]
        return answer(200, self._accept(call, account, token.chat, shown=True))

    def _push(self, call: Call, account: Account) -> Answer:
        key = call.headers.get("X-Line-Retry-Key", "").lower()
        earlier = self._retry_keys.get((account.destination, key))
        if earlier and self._now() - earlier.at < _RETRY_KEY_SECONDS:
            fields = {"message": "The retry key is already accepted", **earlier.receipt}
            return answer(409, fields, {"x-line-accepted-request-id": earlier.request_id})
        members = self._members.get(call.body["to"])
        if members is None:
            return refusal(400, "Failed to send messages")
        # A group has a member even if none was ever named. A user who blocked the account costs nothing.
        cost = len(members) if call.body["to"].startswith("U") else max(len(members), 1)
        if self.quota is not None and self.usage + cost > self.quota:
            return refusal(429, "You have reached your monthly limit.")
        self.usage += cost
        receipt = self._accept(call, account, call.body["to"], shown=cost > 0)
        if key:
            self._retry_keys[account.destination, key] = _Accepted(self._now(), call.request_id, receipt)
        return answer(200, receipt)

    def _accept(self, call: Call, account: Account, to: str, shown: bool) -> dict[str, Any]:
        messages, key = call.body["messages"], call.headers.get("X-Line-Retry-Key")
        ids = [self._message_id() for _ in messages]
        sent = Sent(
            call.endpoint, to, messages, call.body.get("replyToken"), key, call.request_id, account, ids
        )
        if shown:
            self._texts.setdefault(to, []).extend(sent.texts)
        self.sent.append(sent)
        return {
            "sentMessages": [{"id": message_id, "quoteToken": secrets.token_urlsafe()} for message_id in ids]
        }

    def _content(self, call: Call, account: Account) -> Answer:
        content = self._contents.get(call.path.split("/")[-2])
        if not content:
            return refusal(404, "not found")
        if content.unsent:
            return refusal(410, "The content is gone")
        if content.not_ready:
            content.not_ready -= 1
            return Answer(202, b"", {})
        return Answer(200, content.data, {"Content-Type": content.content_type})

    def _profile(self, call: Call, account: Account) -> Answer:
        *before, user = call.path.split("/")
        chat = before[-2] if before[-1] == "member" else user
        if user not in self.names or user not in self._members.get(chat, ()):
            return refusal(404, "Not found")
        return answer(200, {"userId": user, "displayName": self.names[user]})

    def _loading(self, call: Call, account: Account) -> Answer:
        if not call.body["chatId"].startswith("U") or call.body["chatId"] not in self._members:
            return refusal(400, "Only a user's id can be given as chatId")
        return answer(202, {})

    def _quota(self, call: Call, account: Account) -> Answer:
        return answer(
            200, {"type": "none"} if self.quota is None else {"type": "limited", "value": self.quota}
        )

    def _consumption(self, call: Call, account: Account) -> Answer:
        return answer(200, {"totalUsage": self.usage})

    def _info(self, call: Call, account: Account) -> Answer:
        names = {"userId": account.destination, "basicId": "@simulator", "displayName": "Simulator"}
        return answer(200, {**names, "chatMode": "bot", "markAsReadMode": "auto"})

    def _get_webhook(self, call: Call, account: Account) -> Answer:
        if not self.webhook_url:
            return refusal(404, "Webhook endpoint not found")
        return answer(200, {"endpoint": self.webhook_url, "active": True})

    def _set_webhook(self, call: Call, account: Account) -> Answer:
        self.webhook_url = call.body["endpoint"]
        return answer(200, {})

    def _test_webhook(self, call: Call, account: Account) -> Answer:
        if not (url := (call.body or {}).get("endpoint", self.webhook_url)):
            return refusal(404, "Webhook endpoint not found")
        timestamp = datetime.fromtimestamp(self._now(), UTC).isoformat()
        return answer(200, {"timestamp": timestamp, **self._verify(url, account)})
