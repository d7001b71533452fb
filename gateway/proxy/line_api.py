"""LINE's API for a forwarded bot. We save and deliver its replies, and pass its other calls on to LINE."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import falcon.asgi
import orjson

from gateway.http import App, bearer_token
from gateway.proxy.own_tokens import CannotVerify, OwnTokens
from ingress.config.schema import Unreadable
from ingress.config.service import Channels
from ingress.delivery import bot_replies
from ingress.inbox import credentials
from ingress.inbox.attempts import Outcome
from ingress.inbox.lifecycle import Status
from ingress.inbox.storage.connection import Unavailable
from ingress.line.messages import PER_REQUEST
from ingress.platform import transport
from ingress.platform.threads import run_in_thread
from ingress.process import Process

# LINE's own limit.
_MAX_BODY_BYTES = 2 << 20
# A bot may download a long video through here.
_TIMEOUT_SECONDS = 600
_SILENCE_SECONDS = 60
_REPLY = "/v2/bot/message/reply"
# LINE serves these paths from its data host. A bot may point its SDK's blob client at us too.
_DATA_HOST = re.compile(r"/v2/bot/((message|richmenu)/[^/]+/content(/\w+)?|audienceGroup/upload/byFile)")
# Issuing, verifying and revoking channel tokens. These carry their credentials in the body or the query.
_TOKEN_CALLS = re.compile(
    r"/v2/oauth/(accessToken|verify|revoke)|/oauth2/(v3/token|v2\.1/(token|tokens/kid|verify|revoke))"
)
_REQUEST_HEADERS = ("Authorization", "Content-Type", "Accept", "User-Agent", "X-Line-Retry-Key")
_RESPONSE_HEADERS = ("Content-Type", "Retry-After", "X-Line-Request-Id", "X-Line-Accepted-Request-Id")


class _Error(Exception):
    """An error that is sent in LINE's own format, so that the bot's SDK can read it."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class LineProxy:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._own_tokens = OwnTokens()

    async def call(self, request: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        try:
            credential = "" if _TOKEN_CALLS.fullmatch(request.path) else await self._credential(request)
            body = await request.stream.read(_MAX_BODY_BYTES + 1)
            if max(len(body), request.content_length or 0) > _MAX_BODY_BYTES:
                raise _Error(413, "Payload Too Large")
            is_reply = (request.method, request.path) == ("POST", _REPLY)
            if not (is_reply and await self._reply(credential, body, response)):
                await _pass_through(self._process.settings.latest().config.channels, request, body, response)
        except _Error as error:
            response.status, response.media = error.status, {"message": error.message}
        except (Unreadable, Unavailable, CannotVerify, transport.NotSent, transport.Interrupted) as error:
            response.status = 503 if isinstance(error, Unreadable | Unavailable) else 502
            response.media = {"message": "duduclaw-ingress could not complete this call"}

    async def _credential(self, request: falcon.asgi.Request) -> str:
        """The credential of the account whose channel token is in the request."""
        view = self._process.settings.latest()
        if token := bearer_token(request):
            if account := view.accounts.with_token(token):
                return account.credential
            # A bot may still have the token that config.toml had before. That is enough only for a reply,
            # which also needs the reply token of an event that we gave to the bot.
            if request.path == _REPLY and (former := credentials.of_token(self._process.inbox, token)):
                return former
            if credential := await self._own_tokens.credential(view, self._process.inbox, token):
                return credential
        raise _Error(
            401, "Authentication failed: this is not a token of an account that duduclaw-ingress has"
        )

    async def _reply(self, credential: str, body: bytes, response: falcon.asgi.Response) -> bool:
        """Deliver a reply. Returns False if it does not answer one of our events, so LINE should get it."""
        try:
            fields = orjson.loads(body)
            token, messages = fields.pop("replyToken"), fields["messages"]
        except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
            return False
        if not (isinstance(token, str) and isinstance(messages, list) and 0 < len(messages) <= PER_REQUEST):
            return False
        try:
            outcome = await bot_replies.deliver(
                self._process.writer, self._process.settings, credential, token, fields
            )
        except bot_replies.Spent:
            raise _Error(400, "Invalid reply token") from None
        if outcome:
            _answer(response, outcome, len(messages))
        return outcome is not None


def _answer(response: falcon.asgi.Response, outcome: Outcome, count: int) -> None:
    if outcome.provider_receipt:
        response.set_header("X-Line-Request-Id", outcome.provider_receipt)
    if bot_replies.is_malformed(outcome) and outcome.detail == "HTTP 400":
        # The bot's author needs to know what is wrong with the message.
        response.status, response.data = 400, outcome.response
        return
    # The answer is saved, so we will deliver it. Report success, because after an error the bot might send it
    # again another way.
    sent = [{"id": "0"}] * count
    if outcome.status is Status.COMPLETED:
        with suppress(orjson.JSONDecodeError, KeyError, TypeError):
            sent = orjson.loads(outcome.response)["sentMessages"][-count:]
    response.set_header("X-Duduclaw-Delivery", outcome.status)
    response.media = {"sentMessages": sent}


async def _pass_through(
    channels: Channels, request: falcon.asgi.Request, body: bytes, response: falcon.asgi.Response
) -> None:
    host = channels.line_data_url if _DATA_HOST.fullmatch(request.path) else channels.line_api_url
    url = (
        host.rstrip("/")
        + request.scope["raw_path"].decode("latin-1")
        + (f"?{request.query_string}" if request.query_string else "")
    )
    headers = {name: value for name in _REQUEST_HEADERS if (value := request.get_header(name))}
    sent = body if body or request.method in ("POST", "PUT") else None
    upstream = await run_in_thread(
        lambda: transport.send(request.method, url, headers, sent, _TIMEOUT_SECONDS, silence=_SILENCE_SECONDS)
    )
    response.status = upstream.status_code
    response.set_headers(
        {name: upstream.headers[name] for name in _RESPONSE_HEADERS if name in upstream.headers}
    )
    response.stream = _relayed(transport.chunks(upstream))


async def _relayed(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while chunk := await run_in_thread(lambda: next(chunks, b"")):
        yield chunk


def mount(app: App, process: Process) -> None:
    proxy = LineProxy(process)

    async def sink(req: falcon.asgi.Request, resp: falcon.asgi.Response | None, **_: Any) -> None:
        # There is no response for a WebSocket, which Falcon then closes.
        if resp:
            await proxy.call(req, resp)

    app.add_sink(sink, re.compile(r"/(v2|liff|oauth2)/"))
