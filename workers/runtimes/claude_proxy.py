"""Claude Code's only way to its model: the worker forwards each request, and adds the API key.

Claude Code and its tools hold a token that is good for this run alone. Passing through here, the
requests also show what was spent, and whether the model ever started on the event.
"""

import hmac
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, cast

import orjson
import requests

from ingress.config.employee import Runtime
from ingress.platform import clock, transport
from workers.runtimes import http, http_errors, model
from workers.runtimes.base import RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.sandbox import is_offline

_DEFAULT_URL = "https://api.anthropic.com"
_PATHS = ("/v1/messages", "/v1/messages/count_tokens")
# The Messages API's own limit.
_MAX_REQUEST_BYTES = 32 << 20
_AT_ONCE = 16
_DISCARD_SECONDS = 10
_REQUEST_HEADERS = ("anthropic-", "content-type", "accept", "user-agent", "x-app")
_RESPONSE_HEADERS = ("anthropic-", "content-type", "request-id", "retry-after", "x-should-retry")


def base_url(runtime: Runtime) -> str:
    return (runtime.url or _DEFAULT_URL).rstrip("/").removesuffix("/messages").removesuffix("/v1")


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Proxy:
    def __init__(self, turn: Turn) -> None:
        runtime = turn.employee.settings.runtime
        self.token = secrets.token_hex(24)
        # Whether any request may have reached the model.
        self.started = False
        # Whether the model has begun an answer. Until it has, no tool can have run.
        self.answered = False
        # Why the latest request failed, if it did and an outage could be the cause.
        self.failure: RuntimeUnavailable | TurnFailed | None = None
        self._turn = turn
        self._key = turn.controls.secret(runtime.api_key) if runtime.api_key else ""
        self._url = base_url(runtime)
        self._usages: list[dict[str, Any]] = []
        self._places = threading.Semaphore(_AT_ONCE)
        self._closed = False
        self._aborts: list[Callable[[], None]] = []
        self._port: socket.socket | None = None
        self._ours, self.launcher_end = socket.socketpair()

    def serve(self, give_up: Callable[[], None]) -> None:
        """Call once the launcher runs. The worker backs off better than Claude Code's retries, so a model
        that is unavailable from the start ends the run through `give_up`."""
        self._give_up = give_up
        self.launcher_end.close()
        self._ours.settimeout(self._turn.employee.settings.runtime.timeout_seconds)
        with suppress(OSError):
            for descriptor in socket.recv_fds(self._ours, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
                self._port = socket.socket(fileno=descriptor)
                threading.Thread(target=self._accept, args=(self._port,), daemon=True).start()

    def tokens(self) -> tuple[int, int]:
        read = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        return (
            sum(model.tokens(usage, *read) for usage in self._usages),
            sum(model.tokens(usage, "output_tokens") for usage in self._usages),
        )

    def close(self) -> None:
        self._closed = True
        # However the run has ended, the model must not go on working for it.
        for abort in self._aborts:
            abort()
        self._ours.close()
        self.launcher_end.close()
        if self._port:
            # Wakes the accepting thread, which closes it.
            with suppress(OSError):
                self._port.shutdown(socket.SHUT_RDWR)

    def _on_close(self, abort: Callable[[], None]) -> None:
        self._aborts.append(abort)
        if self._closed:
            abort()

    def _accept(self, port: socket.socket) -> None:
        with port, suppress(OSError):
            while True:
                connection, _ = port.accept()
                self._places.acquire()
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError, transport.Interrupted):
                _Request(connection, ("", 0), cast(Any, self))
                _discard_unread(connection)
        finally:
            self._places.release()

    def forward(self, request: "_Request") -> None:
        """Raises _Refusal."""
        body = self._read_body(request)
        headers = {name: value for name, value in request.headers.items() if _is(name, _REQUEST_HEADERS)}
        headers |= {"Accept-Encoding": "identity", "x-api-key": self._key}
        seconds = self._turn.employee.settings.runtime.timeout_seconds
        try:
            response = http.send(self._url + request.path, headers, body, seconds, self._on_close)
        except (RuntimeUnavailable, TurnFailed) as error:
            self._note_failure(error)
            raise _Refusal(503 if isinstance(error, RuntimeUnavailable) else 502, str(error)) from None
        with response:
            chunks: Iterable[bytes]
            if http.is_success(response):
                self.started, self.answered, self.failure = True, True, None
                chunks = self._metered(response)
            else:
                chunks = [said := http_errors.read_body(response)]
                self._note_failure(http_errors.of_model(response, said))
            request.send_response_only(response.status_code)
            for name, value in response.headers.items():
                if _is(name, _RESPONSE_HEADERS):
                    request.send_header(name, value)
            request.end_headers()
            for chunk in chunks:
                request.wfile.write(chunk)

    def _read_body(self, request: "_Request") -> bytes:
        """Raises _Refusal. The headers are checked first, so that a stranger's body is never kept."""
        given, length = request.headers.get("x-api-key", ""), request.headers.get("Content-Length", "")
        if not hmac.compare_digest(given.encode(), self.token.encode()):
            raise _Refusal(401, "not this run's token")
        if request.path.partition("?")[0] not in _PATHS:
            raise _Refusal(404, "only the Messages API is forwarded")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MAX_REQUEST_BYTES):
            raise _Refusal(413, "the request is too large, or has no length")
        body = request.rfile.read(int(length))
        if self._closed:
            raise _Refusal(401, "the run has ended")
        if is_offline(self._turn.employee) and _reaches_out(body):
            raise _Refusal(400, "this employee has no network access")
        return body

    def _note_failure(self, error: RuntimeUnavailable | TurnFailed) -> None:
        if self._closed:
            return
        self.failure = error if error.cause else None
        if isinstance(error, TurnFailed):
            self.started = True
        # Claude Code ends by itself after a refusal, or goes on without a request that it can spare.
        refused = isinstance(error, TurnFailed) and error.refused
        if self.failure and not (self.answered or refused):
            self._give_up()

    def _metered(self, response: requests.Response) -> Iterator[bytes]:
        """The body as it comes. A stream's events each restate the usage so far."""
        usage: dict[str, Any] = {}
        self._usages.append(usage)
        rest = b""
        for chunk in transport.chunks(response):
            *lines, rest = (rest[-http.MAX_RESPONSE_BYTES :] + chunk).split(b"\n")
            for line in (*lines, rest):
                if b'"usage"' in line:
                    with suppress(ValueError, LookupError, TypeError, AttributeError):
                        event = orjson.loads(line.removeprefix(b"data:"))
                        counts = event.get("message", event)["usage"].items()
                        usage.update({name: count for name, count in counts if count})
            yield chunk


class _Request(BaseHTTPRequestHandler):
    timeout = 60

    def do_POST(self) -> None:
        try:
            cast(Proxy, self.server).forward(self)
        except _Refusal as refusal:
            self.send_response_only(refusal.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            error = {"type": "api_error", "message": str(refusal)}
            self.wfile.write(orjson.dumps({"type": "error", "error": error}))

    def log_message(self, format: str, *args: Any) -> None:
        """A request line is the employee's text, which no log may hold."""


def _discard_unread(connection: socket.socket) -> None:
    """End the response, and wait for the client to close.

    Closing a socket that has unread data resets the connection, and the client may then lose the response.
    """
    connection.shutdown(socket.SHUT_WR)
    give_up_at = clock.steady() + _DISCARD_SECONDS
    while (seconds_left := give_up_at - clock.steady()) > 0:
        connection.settimeout(seconds_left)
        if not connection.recv(1 << 16):
            return


def _is(header: str, among: tuple[str, ...]) -> bool:
    return header.lower().startswith(among) and header.lower() != "accept-encoding"


def _reaches_out(body: bytes) -> bool:
    """Would the API's own servers go to the network for this request: its web tools, MCP, a linked file?"""
    try:
        request = orjson.loads(body)
    except ValueError:
        return True
    pending = [request]
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += item
        elif isinstance(item, dict):
            kind = str(item.get("type"))
            if item.get("mcp_servers") or kind == "url" or kind.startswith(("web_search_2", "web_fetch_2")):
                return True
            # These two are a tool's own data, which the API only passes along.
            pending += (value for key, value in item.items() if key not in ("input", "input_schema"))
    return False
