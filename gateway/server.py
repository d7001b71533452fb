"""Runs an ASGI application under gunicorn, on a socket that the supervisor holds."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.glogging import Logger
from gunicorn.workers.gasgi import ASGIWorker

from ingress import clock, log
from ingress.line.webhook import MAX_BODY_BYTES
from ingress.process import Birthright

# LINE itself gives up after 2 s.
REQUEST_SECONDS = 10
MAX_UNFINISHED_REQUESTS = 512
# Longer than Caddy's and nginx's idle timeouts, so that a proxy never writes to a connection as we close it.
_KEEPALIVE_SECONDS = 150
_IDLE_GRACE_SECONDS = 0.2
STOP_SECONDS = 6


def serve(listener: socket.socket, given: Birthright, make_app: Callable[[Birthright], Any]) -> None:
    """`make_app` is called on the event loop of gunicorn's one worker. Never returns."""
    # Gunicorn notes its C parser on the class that asks first, and then looks for it on this one.
    ASGIProtocol._check_h1c_protocol_available()
    options = {
        # The Python parser is slower, and buffers pipelined requests without limit.
        "http_parser": "fast",
        "bind": f"fd://{os.dup(listener.fileno())}",
        "worker_class": _Worker,
        "logger_class": _Logger,
        "loglevel": "warning",
        "keepalive": _KEEPALIVE_SECONDS,
        "graceful_timeout": STOP_SECONDS + 1,
        # The supervisor watches for hangs, and gunicorn's way needs a file on a disk that may be full.
        "timeout": 0,
        "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
        "control_socket_disable": True,
        "proc_name": f"duduclaw {given.seat.name}",
        "umask": 0o077,
    }

    class Application(BaseApplication):  # type: ignore[misc]
        birthright = given

        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return make_app

    Application().run()


class _Connection(ASGIProtocol):  # type: ignore[misc]
    """Adds what gunicorn lacks: bounds on a request, and a body and a refusal that outlive a hang-up."""

    _lingering = False

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self.worker.connections.add(self)
        self._begin()

    def data_received(self, data: bytes) -> None:
        if self not in self.worker.unfinished:
            self._begin()
        if not self._lingering:
            super().data_received(data)

    def _on_headers_complete(self) -> Any:
        result = super()._on_headers_complete()
        if self._current_request.content_length > MAX_BODY_BYTES:
            # Falcon routes only once some body has come, and this one is refused by its length alone.
            self._body_receiver.set_complete()
            self._keepalive = 0
        return result

    def _serve_http_request(self, *request: object) -> Any:
        # Without the task that lets an application work on after its response: ours do not.
        return self._handle_http_request(*request)

    def _close_transport(self) -> None:
        if self not in self.worker.unfinished or self._current_request is None or self.transport.is_closing():
            super()._close_transport()
        elif not self._lingering:
            # Closing on unread data resets the connection, and the sender would never see our refusal.
            self._lingering = True
            self._resume_reading()
            self.transport.write_eof()

    def _on_message_complete(self) -> None:
        self.worker.unfinished.pop(self, None)
        super()._on_message_complete()

    def connection_lost(self, error: Exception | None) -> None:
        self.worker.connections.discard(self)
        if self.worker.unfinished.pop(self, None) is None and self._current_request is not None:
            self.worker.loop.call_later(1, super().connection_lost, error)
        else:
            super().connection_lost(error)

    def _begin(self) -> None:
        unfinished = self.worker.unfinished
        unfinished[self] = clock.steady()
        if len(unfinished) > MAX_UNFINISHED_REQUESTS:
            self.worker.shed_soon()


class _Worker(ASGIWorker):  # type: ignore[misc]
    async def _serve(self) -> None:
        given: Birthright = self.app.birthright
        self.connections: set[_Connection] = set()
        # Oldest first, with when each began.
        self.unfinished: dict[_Connection, float] = {}
        self._stir = asyncio.Event()
        self.asgi = self.app.wsgi()(given)
        server = await self.loop.create_server(
            lambda: _Connection(self), sock=self.sockets[0].sock, backlog=4096
        )
        while self.alive:
            given.seat.beat()
            self._shed()
            timer = self.loop.call_later(1, self._stir.set)
            await self._stir.wait()
            self._stir.clear()
            timer.cancel()
        # The socket itself stays open, and what arrives from now on waits there for the next start.
        server.close()
        await self._finish_requests()

    def handle_exit_signal(self) -> None:
        self.alive = False
        if hasattr(self, "_stir"):
            self._stir.set()

    def shed_soon(self) -> None:
        self.loop.call_later(0.1, self._stir.set)

    def _shed(self) -> None:
        now, surplus = clock.steady(), len(self.unfinished) - MAX_UNFINISHED_REQUESTS
        for rank, (connection, began_at) in enumerate(list(self.unfinished.items())):
            # In a burst, honest requests are unfinished too, but only for an instant.
            if now - began_at < (0.5 if rank < surplus else REQUEST_SECONDS):
                break
            connection.transport.abort()

    async def _finish_requests(self) -> None:
        began_at = clock.steady()
        while self.connections and (waited := clock.steady() - began_at) < STOP_SECONDS:
            # A busy keep-alive connection brings another request at once, and is closed after its answer.
            if waited > _IDLE_GRACE_SECONDS:
                for connection in list(self.connections):
                    if connection._current_request is None or (connection in self.unfinished and waited > 1):
                        connection.transport.close()
            await asyncio.sleep(0.01)


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self._access_log_enabled = False
        self.error_log.setLevel(logging.WARNING)
        self.error_log.handlers = [log.Handler()]
