"""One loopback server that stands in for both a model and a forwarded bot."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.workers.runtimes.turns import unlabelled


class Backend:
    def __init__(self):
        self.prompts, self.forwarded = [], []
        # While this is clear, the bot does not answer its webhooks.
        self.bot_answers = threading.Event()
        self.bot_answers.set()
        backend = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.path == "/bot":
                    backend.forwarded += request["events"]
                    backend.bot_answers.wait()
                else:
                    backend.prompts.append(
                        [unlabelled(message["content"]) for message in request["messages"]]
                    )
                usage = {"prompt_tokens": 1000, "completion_tokens": 500}
                body = json.dumps({"choices": [{"message": {"content": "noted"}}], "usage": usage}).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def connect(self, service):
        """Point the employees `model` and `bot` at this server. `[runtime]` is not part of a snapshot."""
        url = f"http://127.0.0.1:{self._server.server_port}"
        service.employee("model", runtime={"provider": "openai_compat", "url": f"{url}/v1"})
        service.employee("bot", runtime={"provider": "webhook", "url": f"{url}/bot"})
