"""A webhook receiver that a test plays: a bot, or the receiver of a copy."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Receiver:
    """`respond` takes a request's events, and gives the status, or the status and the body."""

    def __init__(self, respond=lambda events: 200):
        self.respond, self.requests = respond, []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                envelope = json.loads(body)
                answer = receiver.respond(envelope["events"])
                status, said = answer if isinstance(answer, tuple) else (answer, b"")
                receiver.requests.append(
                    SimpleNamespace(headers=self.headers, body=body, status=status, **envelope)
                )
                self.send_response(status)
                self.send_header("Content-Length", str(len(said)))
                self.end_headers()
                self.wfile.write(said)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}/line"

    @property
    def events(self):
        """Those that it has accepted."""
        return [event for request in self.requests if request.status == 200 for event in request.events]

    def texts(self, user=None):
        messages = [event for event in self.events if event["type"] == "message"]
        return [one["message"]["text"] for one in messages if user in (None, one["source"]["userId"])]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
