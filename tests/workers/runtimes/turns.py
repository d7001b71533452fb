"""A turn without a worker, and a scripted HTTP server for it to call."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tomlkit

from ingress.config.employee import AgentFile, Employee
from ingress.config.schema import structure
from ingress.conversations.message import Message
from ingress.line.webhook import LineEvent
from ingress.platform import clock
from ingress.platform.digests import digest
from ingress.platform.home import Home
from tests.programs import need
from workers.runtimes import labels
from workers.runtimes.base import Decision, Incoming, Turn

SESSION = "5" * 32


class Controls:
    def __init__(self, *decisions):
        self.decisions = list(decisions)
        self.calls, self.spent, self.hooks = [], [], []
        self.cancelled = False

    def progress(self, text):
        self.calls.append(("progress", text))

    def approve(self, text):
        self.calls.append(("approve", text))
        return self.decisions.pop(0) if self.decisions else Decision(False)

    def ask(self, text):
        self.calls.append(("ask", text))
        return self.decisions.pop(0) if self.decisions else Decision(False)

    def spend(self, input_tokens, output_tokens, cents=None):
        self.spent.append((input_tokens, output_tokens, cents))

    def on_cancel(self, hook):
        self.hooks.append(hook)
        if self.cancelled:
            hook()

    def note_response(self, status, body):
        self.response = status, body

    def note_failed_server(self, problem):
        self.calls.append(("failed_server", problem))

    def secret(self, value):
        return value.replace("secret://env/", "resolved-")

    def cancel(self):
        self.cancelled = True
        for hook in self.hooks:
            hook()


def make_turn(root, text="hello", *, ids=(), attachment=None, session=SESSION, decisions=(), **settings):
    home = Home(root)
    folder = home.agents / "assistant"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "agent.toml").write_text(tomlkit.dumps(settings))
    employee = Employee("assistant", folder, structure("agent.toml", settings, AgentFile))
    if employee.sandboxed:
        need("bwrap")
    message = Message("customer", text, written_at=clock.now(), line_id=digest(*ids) if ids else None)
    if attachment:
        (saved := folder / "attachments" / session / attachment.path.name).parent.mkdir(
            parents=True, exist_ok=True
        )
        if attachment.path.exists():
            saved.write_bytes(attachment.path.read_bytes())
        message = message._replace(kind="image", attachment=saved.name, media_type=attachment.media_type)
    return Turn(
        home=home,
        employee=employee,
        language="en",
        run_id="run-1",
        chat=session,
        text=text,
        incoming=Incoming([message], [LineEvent({})]),
        controls=Controls(*decisions),
        webhook=None,
    )


def unlabelled(content):
    """What the customer wrote in a message to a model."""
    return labels.remove(content)


def shell(script):
    return {"provider": "command", "command": ["sh", "-c", script]}


def completion(text, **more):
    return 200, {}, {"choices": [{"message": {"role": "assistant", "content": text}}], **more}


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


@contextmanager
def serving(respond):
    """`respond(request)` gives (status, headers, body), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.json = None if "multipart" in self.headers.get("Content-Type", "") else json.loads(self.body)
            server.requests.append(self)
            if response := respond(self):
                status, headers, body = response
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
