"""A server on loopback that can go away and come back on the same port."""

from simulator.line.server import Server
from tests.ports import hold_port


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
