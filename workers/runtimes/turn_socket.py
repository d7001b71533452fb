"""Both ends of a run's own socket, behind `duduclaw turn`.

A request is a verb, a newline and the text, up to the end of the stream. The reply is `1` or `0`,
followed by the user's words.
"""

import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ingress.platform.unix_sockets import short_address

if TYPE_CHECKING:
    # Importing this at run time would load the settings code, and slow down every `duduclaw turn`.
    from workers.runtimes.base import Controls

VARIABLE = "DUDUCLAW_TURN_SOCKET"
MAX_TEXT_BYTES = 1 << 16

_AT_ONCE = 8
_READ_SECONDS = 10


def call(path: Path, verb: str, text: bytes) -> tuple[bool, str]:
    """Raises OSError if the run is over."""
    with socket.socket(socket.AF_UNIX) as client, short_address(path) as address:
        client.connect(address)
        client.sendall(verb.encode() + b"\n" + text)
        client.shutdown(socket.SHUT_WR)
        with client.makefile(encoding="utf-8") as stream:
            if not (reply := stream.read()):
                raise ConnectionResetError
    return reply[0] == "1", reply[1:]


class Listener:
    """Starts a thread only when the program calls, which most programs never do."""

    def __init__(self, path: Path, controls: "Controls") -> None:
        self._controls = controls
        self._places = threading.Semaphore(_AT_ONCE)
        self.socket = socket.socket(socket.AF_UNIX)
        with short_address(path) as address:
            self.socket.bind(address)
        self.socket.listen()

    def accept(self) -> None:
        connection, _ = self.socket.accept()
        if self._places.acquire(blocking=False):
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
        else:
            connection.close()

    def close(self) -> None:
        self.socket.close()

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(_READ_SECONDS)
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            try:
                verb = stream.readline(16).strip()
                reply = self._reply(verb, stream.read(MAX_TEXT_BYTES).decode(errors="replace"))
            finally:
                self._places.release()
            connection.sendall(reply.encode())

    def _reply(self, verb: bytes, text: str) -> str:
        if verb == b"progress":
            self._controls.progress(text)
            return "1"
        if verb == b"handover":
            return f"{self._controls.handover():d}"
        if wait := {b"approve": self._controls.approve, b"ask": self._controls.ask}.get(verb):
            decision = wait(text)
            return f"{decision.approved:d}{decision.text}"
        return "0"
