"""urllib3's connections, made to report to their call, and the pool in which they wait between calls."""

import queue
import socket
import threading
import weakref
from collections import deque
from typing import Any

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError
from urllib3.util.ssltransport import SSLTransport

from ingress.platform import clock
from ingress.platform.transport.calls import Call, current
from ingress.platform.transport.resolver import resolve

_CONNECT_SECONDS = 5
# A body up to this size leaves in the same write as the request's head, which saves both sides a packet.
_SMALL_BODY_BYTES = 8192
# If a request is written to a dead connection, we cannot tell whether it arrived. A NAT drops an idle
# connection silently, and common servers close theirs after as little as two seconds.
IDLE_SECONDS = 1

pools: weakref.WeakSet["IdleConnections"] = weakref.WeakSet()
pools_lock = threading.Lock()
# Tried first, so that an address that is silent, as with broken IPv6, does not delay every new connection.
_last_reached: dict[tuple[str, int], tuple[str, int]] = {}


class Connection(HTTPConnection):
    call: Call | None = None
    _connecting = False
    _duplicate: socket.socket | None = None
    _small_body = b""

    def __init__(self, host: str, port: int, **options: Any) -> None:
        super().__init__(host, port, **options)
        self._peer = host, self.port

    def connect(self) -> None:
        """Everything before the request: resolving, connecting, a proxy's tunnel and the TLS handshake."""
        call = self.call = current.call
        reached = _last_reached.get(self._peer)
        *others, last = sorted(resolve(*self._peer, call), key=lambda address: address != reached)
        for address in others:
            try:
                return self._connect_to(address, call)
            except (NewConnectionError, ConnectTimeoutError):
                continue
        return self._connect_to(last, call)

    def _connect_to(self, address: tuple[str, int], call: Call) -> None:
        self.timeout = call.wait_limit(_CONNECT_SECONDS)
        # Given a name, urllib3 would look it up again, and wait for that without a limit.
        self.host, self.port = address
        self._connecting = True
        try:
            super().connect()
            _last_reached[self._peer] = address
        finally:
            self.host, self.port = self._peer
            self._connecting = False
            call.use(None)
            if self._duplicate:
                self._duplicate.close()
                self._duplicate = None

    @property
    def sock(self) -> Any:
        return self._current_socket

    @sock.setter
    def sock(self, sock: Any) -> None:
        """urllib3 sets this as soon as TCP has connected, before any tunnel or handshake."""
        self._current_socket = sock
        if sock and self._connecting and not self._duplicate:
            # The certificate is checked against the name, not against the address.
            self.host, self.port = self._peer
            # A handshake takes the descriptor away from this socket, so the call needs one of its own.
            self._duplicate = sock.dup()
            current.call.use(self._duplicate)
            current.call.check()

    def request(self, method: str, url: str, body: Any = None, *others: Any, **options: Any) -> None:
        call = self.call = current.call
        if self.sock is None:
            self.connect()
        call.use(self.sock.socket if isinstance(self.sock, SSLTransport) else self.sock)
        self.timeout = call.wait_limit(call.silence)
        if body and len(body) <= _SMALL_BODY_BYTES:
            # The caller has set Content-Length, so urllib3 writes the same head without the body.
            self._small_body, body = body, None
        try:
            super().request(method, url, body, *others, **options)
        finally:
            self._small_body = b""

    def send(self, data: Any) -> None:
        super().send(data + self._small_body if self._small_body else data)
        # What is written while connecting asks a proxy for a tunnel, and is no part of the request.
        # If the first write fails, the request has not left whole, so nobody can act on it.
        if not self._connecting:
            current.call.sent = True


class TlsConnection(Connection, HTTPSConnection):
    pass


class IdleConnections:
    """Takes the place of the queue in a urllib3 pool, which would keep a connection for ever."""

    def __init__(self, maxsize: int = 0) -> None:
        self._waiting: deque[tuple[float, Connection]] = deque()
        # Reentrant, because the garbage collector may close an abandoned response at any point.
        self._lock = threading.RLock()
        with pools_lock:
            pools.add(self)

    def get(self, block: bool = False, timeout: float | None = None) -> Connection:
        with self._lock:
            if self._waiting and clock.steady() < self._waiting[-1][0]:
                return self._waiting.pop()[1]
        raise queue.Empty

    def put(self, connection: Connection | None, block: bool = False) -> None:
        if connection is None:
            return
        with self._lock:
            if connection.call:
                connection.call.finish()
                connection.call = None
            if connection.sock:
                self._waiting.append((clock.steady() + IDLE_SECONDS, connection))

    def close_expired(self) -> bool:
        """Returns whether any connection is left."""
        with self._lock:
            while self._waiting and self._waiting[0][0] <= clock.steady():
                self._waiting.popleft()[1].close()
            return bool(self._waiting)


class Pool(HTTPConnectionPool):
    ConnectionCls: Any = Connection
    QueueCls: Any = IdleConnections


class TlsPool(HTTPSConnectionPool):
    ConnectionCls: Any = TlsConnection
    QueueCls: Any = IdleConnections
