"""Real bots on LINE's SDKs, as processes."""

import socket
import subprocess
import sys
from pathlib import Path

from tests.programs import missing, need
from tests.service import ROOT, wait_for

BOTS = Path(__file__).with_name("bots")
NODE_MODULES = ROOT / ".venv" / "node" / "node_modules"
_PYTHON = {"python": "echo_bot.py", "python_v2": "echo_bot_v2.py"}
# Each with its package, and its arguments.
_NODE = {
    "node": ("@line/bot-sdk", "echo_bot.js", "LineBotClient"),
    "node_messaging_api": ("@line/bot-sdk", "echo_bot.js", "MessagingApiClient"),
    "bottender": ("bottender", "bottender/server.js"),
}
SDKS = [*_PYTHON, *_NODE]


class SdkBot:
    """Its port is bound from the start, and refuses connections whenever it is not running."""

    def __init__(self, service, sdk):
        self.service, self.process, self.output = service, None, service.folder / "bot.out"
        if sdk in _PYTHON:
            self.command = [sys.executable, BOTS / _PYTHON[sdk]]
        else:
            package, script, *arguments = _NODE[sdk]
            self.command = [need("node"), BOTS / script, *arguments]
            if not (NODE_MODULES / package).exists():
                missing("npm", f"`make test` uses it to install {package}")
        self.port = self._bind(0)
        service.employee(runtime={"provider": "webhook", "url": f"http://127.0.0.1:{self.port}/"})

    def start(self, api_url):
        line, descriptor = self.service.line, self.socket.fileno()
        environment = {"HOME": str(self.service.folder), "NODE_PATH": str(NODE_MODULES), "API_URL": api_url}
        environment |= {"CHANNEL_SECRET": line.secret, "CHANNEL_TOKEN": line.token, "SOCKET": str(descriptor)}
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, env=environment, stdout=output, pass_fds=[descriptor]
            )
        wait_for(lambda: self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))

    @property
    def handled(self):
        return self.output.read_text().splitlines()

    def kill(self):
        """It can be started again."""
        self.stop()
        self._bind(self.port)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.socket.close()

    def _bind(self, port):
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(("127.0.0.1", port))
        return self.socket.getsockname()[1]
