"""What uvicorn lacks: limits on a request's time and headers, and closing a connection without loss."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ingress.line.webhook import MAX_BODY_BYTES
from ingress.platform import clock

# LINE itself gives up after 2 s.
REQUEST_SECONDS = 10
CROWDED_REQUEST_SECONDS = 0.5
MAX_UNFINISHED_REQUESTS = 512
MAX_UNANSWERED_REQUESTS = 8
MAX_HEADER_BYTES = 64 << 10
MAX_HEADERS = 100
_IDLE_GRACE_SECONDS = 0.2

# The connections of this process whose request is still arriving, oldest first, with when each began.
_unfinished: dict["Connection", float] = {}


def drop_overdue() -> None:
    now, surplus = clock.steady(), len(_unfinished) - MAX_UNFINISHED_REQUESTS
    for rank, (connection, began_at) in enumerate(list(_unfinished.items())):
        # In a burst, normal requests are also unfinished for an instant, so even the surplus gets some time.
        if now - began_at < (CROWDED_REQUEST_SECONDS if rank < surplus else REQUEST_SECONDS):
            break
        connection.transport.abort()


class Connection(asyncio.Protocol):
    """Sits between a socket and uvicorn's protocol. Uvicorn uses this object as its transport.

    Uvicorn does not report where a request begins and ends, so a second parser reads the bytes first.
    """

    def __init__(self, **arguments: Any) -> None:
        # Uvicorn copies this into each request's `scope["state"]`, where the middleware finds it.
        arguments["app_state"] = {"connection": self}
        self._uvicorn: Any = HttpToolsProtocol(**arguments)
        self._parser = httptools.HttpRequestParser(self)
        self._header_bytes = self._headers = self.unanswered = 0
        self._closed = self.last_request = False

    # Called by the event loop.

    def connection_made(self, transport: Any) -> None:
        self.transport, self.get_extra_info = transport, transport.get_extra_info
        self.pause_reading, self.resume_reading = transport.pause_reading, transport.resume_reading
        _unfinished[self] = clock.steady()
        self._uvicorn.connection_made(self)

    def connection_lost(self, error: Exception | None) -> None:
        _unfinished.pop(self, None)
        self._uvicorn.connection_lost(error)
        # Both refer back to this object, which would keep their buffers until the next garbage collection.
        del self._uvicorn, self._parser

    def pause_writing(self) -> None:
        self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._uvicorn.resume_writing()

    def data_received(self, data: bytes) -> None:
        _unfinished.setdefault(self, clock.steady())
        while data and not self.is_closing():
            room = MAX_HEADER_BYTES - self._header_bytes
            piece, data = data[:room], data[room:]
            self._feed(piece)

    def _feed(self, data: bytes) -> None:
        begins_request = not self._header_bytes and not self.unanswered
        self._header_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            # Some clients offer HTTP/2 with every request, and the parser would skip such a request's body.
            data, found = re.subn(rb"(?i)\nupgrade:", b"\nx-upgrade:", data, count=1)
            if found and begins_request:
                self._parser = httptools.HttpRequestParser(self)
                self._header_bytes = self.unanswered = 0
                return self._feed(data)
            return self._refuse(b"400 Bad Request")
        except httptools.HttpParserError:
            return self._refuse(b"400 Bad Request")
        if self._header_bytes >= MAX_HEADER_BYTES or self._headers > MAX_HEADERS:
            return self._refuse(b"431 Request Header Fields Too Large")
        if self.unanswered > MAX_UNANSWERED_REQUESTS:
            return self._refuse(b"429 Too Many Requests")
        self._uvicorn.data_received(data)
        return None

    def _refuse(self, status: bytes) -> None:
        self.write(b"HTTP/1.1 %s\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)
        self._close_after_answer()

    # Called by the parser.

    def on_message_begin(self) -> None:
        _unfinished.setdefault(self, clock.steady())
        # A count that is over the limit is kept until `_feed` sees it, even if another request follows in the
        # same bytes.
        if self._headers <= MAX_HEADERS:
            self._headers = 0

    def on_header(self, _name: bytes, _value: bytes) -> None:
        self._headers += 1

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        self.unanswered += 1

    def on_body(self, _body: bytes) -> None:
        # The count starts again, because a chunked body may be followed by more headers.
        self._header_bytes = 0

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        _unfinished.pop(self, None)

    # Called by uvicorn.

    def write(self, data: bytes) -> None:
        if not self.is_closing():
            self.transport.write(data)

    def is_closing(self) -> bool:
        return self._closed or self.transport.is_closing()

    def close(self) -> None:
        if self.unanswered or self.is_closing():
            self._close_after_answer()
        else:
            # Uvicorn closes idle connections as it stops, but a request may already be on its way.
            self.last_request = True
            asyncio.get_running_loop().call_later(_IDLE_GRACE_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if not self.unanswered:
            self.transport.close()

    def _close_after_answer(self) -> None:
        if self in _unfinished and not self.is_closing():
            # Closing with unread data resets the connection, and the sender would never see our refusal.
            # So we only stop writing, and discard what arrives until the sender closes or its time is up.
            self._closed = True
            self.transport.resume_reading()
            self.transport.write_eof()
        else:
            self.transport.close()


class Middleware:
    """Counts a connection's answers, and ends the connection where no further request may follow."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        connection: Connection = scope["state"]["connection"]

        async def send_and_close(message: dict[str, Any]) -> None:
            if "status" in message and (connection.last_request or connection in _unfinished):
                message = message | {"headers": [*message["headers"], (b"connection", b"close")]}
            await send(message)

        unfinished = connection in _unfinished
        if unfinished and int(dict(scope["headers"]).get(b"content-length", 0)) > MAX_BODY_BYTES:
            # Falcon waits for some of the body before it routes a request. This request will be refused for
            # its declared length, so it need not wait.
            receive = _no_body
        try:
            await self._app(scope, receive, send_and_close if unfinished or connection.last_request else send)
        finally:
            connection.unanswered -= 1


async def _no_body() -> dict[str, Any]:
    return {"type": "http.request", "body": b""}
