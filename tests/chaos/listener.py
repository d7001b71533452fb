"""A server on loopback that can go away and come back on the same port."""

import socket

from simulator.line.server import Server


def hold_port():
    """Bound and never listening: connections are refused, and the port is still nobody else's."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held


class _Server(Server):
    allow_reuse_address = True

    def __init__(self, respond, port):
        self._port = port
        super().__init__(respond)

    def server_bind(self):
        self.server_address = ("127.0.0.1", self._port)
        super().server_bind()


class Listener:
    def __init__(self, respond):
        self._respond, self._held, self._server = respond, hold_port(), None
        self.port = self._held.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.listen()

    def listen(self):
        self._server = self._server or _Server(self._respond, self.port)

    def go_away(self):
        """Open connections break, and new ones are refused."""
        if server := self._server:
            self._server = None
            server.stop()

    def close(self):
        self.go_away()
        self._held.close()
