"""A stand-in for a relay on loopback. Like the real one, it answers LINE first and keeps nothing."""

import base64
import hashlib
import os
import socket
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

_AUTH_SECONDS = 10


class Relay:
    """Listens at `url` for the length of a `with` block."""

    def __init__(self) -> None:
        self.keys: dict[str, bytes] = {}
        self.names: dict[str, str] = {}
        self.connected: dict[str, ServerConnection] = {}
        self.connections = 0

    def __enter__(self) -> Self:
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._sockets = serve(self._converse, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.shutdown()
        self._http.server_close()
        self._sockets.socket.close()
        self.drop()

    def hook_url(self, device_id: str) -> str:
        return f"{self.url}/v1/hook/line/{device_id}"

    def forward(self, device_id: str, body: bytes, headers: Mapping[str, str]) -> None:
        frame = {
            "type": "hook",
            "id": str(uuid.uuid4()),
            "channel": "line",
            "headers": {name.lower(): value for name, value in headers.items()},
            "body_b64": base64.b64encode(body).decode(),
            "received_at": datetime.now(UTC),
        }
        with suppress(KeyError, ConnectionClosed):
            _send(self.connected[device_id], frame)

    def drop(self) -> None:
        """Cut every device off, with no closing handshake."""
        for connection in list(self.connected.values()):
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def _register(self, fields: dict[str, Any]) -> int:
        device_id, key = fields["device_id"], base64.b64decode(fields["pubkey_b64"], validate=True)
        if self.keys.get(device_id, key) != key:
            return 409
        if device_id != "box-" + hashlib.sha256(key).hexdigest()[:32]:
            return 400
        self.keys[device_id], self.names[device_id] = key, fields["name"]
        return 200

    def _converse(self, connection: ServerConnection) -> None:
        assert connection.request
        address, nonce = urlsplit(connection.request.path), os.urandom(32)
        device_id = parse_qs(address.query).get("device_id", [""])[0]
        with suppress(ConnectionClosed, TimeoutError):
            _send(connection, {"type": "challenge", "nonce_b64": base64.b64encode(nonce).decode()})
            auth = orjson.loads(connection.recv(_AUTH_SECONDS))
            try:
                key = Ed25519PublicKey.from_public_bytes(self.keys[device_id])
                key.verify(base64.b64decode(auth["signature_b64"], validate=True), nonce)
            except (KeyError, ValueError, InvalidSignature):
                _send(connection, {"type": "error", "message": "authentication failed"})
                return
            _send(connection, {"type": "ready"})
            self.connected[device_id] = connection
            self.connections += 1
            connection.recv()
        if self.connected.get(device_id) is connection:
            del self.connected[device_id]

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self) -> None:
                # websockets' server speaks no plain HTTP, and the protocol has both on one port.
                if self.connection.recv(17, socket.MSG_PEEK | socket.MSG_WAITALL) == b"GET /v1/device/ws":
                    relay._sockets.handler(self.connection, self.client_address)
                else:
                    super().handle()

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                device_id = self.path.removeprefix("/v1/hook/line/")
                if self.path == "/v1/device/register":
                    status = relay._register(orjson.loads(body))
                elif (status := 200 if device_id in relay.keys else 404) == 200:
                    relay.forward(device_id, body, dict(self.headers))
                self.send_response_only(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

        return Handler


def _send(connection: ServerConnection, frame: Mapping[str, Any]) -> None:
    connection.send(orjson.dumps(frame), text=True)
