"""A client for the Messaging API calls that the service makes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson
import requests
from attrs import field, frozen

from ingress.line.tokens import StatelessToken, TokenRefused
from ingress.platform import transport

_TIMEOUT_SECONDS = 15
# Enough for the largest attachment at 1.5 Mbit/s.
_DOWNLOAD_SECONDS = 120
_MAX_RESPONSE_BYTES = 1 << 20
_REPLY = "/v2/bot/message/reply"
_PUSH = "/v2/bot/message/push"


def json_object(data: bytes) -> dict[str, Any]:
    """Empty unless the data is a JSON object."""
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def fields(self) -> dict[str, Any]:
        return json_object(self.body)

    @property
    def receipt(self) -> str | None:
        """The id of the request that LINE accepted: after a 409 that is an earlier one."""
        return self.headers.get("x-line-accepted-request-id") or self.headers.get("x-line-request-id")

    @property
    def token_invalid(self) -> bool:
        return self.status == 400 and "invalid reply token" in self._message

    @property
    def quota_exceeded(self) -> bool:
        return self.status == 429 and "monthly limit" in self._message

    @property
    def _message(self) -> str:
        return str(self.fields.get("message", "")).lower()


@frozen
class Client:
    """Every call may raise `transport.NotSent` or `transport.Interrupted`."""

    api_url: str
    data_url: str
    token: str | StatelessToken = field(repr=False)

    def reply(self, reply_token: str, content: Mapping[str, Any]) -> Response:
        # No retry key: LINE answers 400 to one on a Reply.
        return self.call("POST", _REPLY, {"replyToken": reply_token, **content})

    def push(self, to: str, content: Mapping[str, Any], retry_key: str) -> Response:
        return self.call("POST", _PUSH, {"to": to, **content}, retry_key)

    def call(self, method: str, path: str, body: object = None, retry_key: str | None = None) -> Response:
        headers = {"Content-Type": "application/json"}
        if retry_key:
            headers["X-Line-Retry-Key"] = retry_key
        data = None if body is None else orjson.dumps(body)
        try:
            response = self._send(method, self.api_url + path, headers, data, _TIMEOUT_SECONDS)
        except TokenRefused as error:
            return Response(401, {}, orjson.dumps({"message": str(error)}))
        try:
            content = transport.read(response, _MAX_RESPONSE_BYTES)
        except transport.Interrupted:
            # The status alone proves that LINE accepted the messages.
            if not (path in (_REPLY, _PUSH) and response.status_code == 200):
                raise
            content = b""
        return Response(response.status_code, response.headers, content)

    def content(self, message_id: str) -> requests.Response:
        """An attachment, still unread. Only ever from the data host: no redirect is followed."""
        url = f"{self.data_url}/v2/bot/message/{message_id}/content"
        return self._send("GET", url, {}, None, _DOWNLOAD_SECONDS)

    def _send(
        self, method: str, url: str, headers: dict[str, str], data: bytes | None, seconds: float
    ) -> requests.Response:
        def send(token: str) -> requests.Response:
            authorized = {"Authorization": f"Bearer {token}", **headers}
            return transport.send(method, url, authorized, data, seconds, silence=_TIMEOUT_SECONDS)

        if isinstance(self.token, str):
            return send(self.token)
        response = send(token := self.token.get())
        if response.status_code != 401:
            return response
        response.close()
        self.token.discard(token)
        return send(self.token.get())
