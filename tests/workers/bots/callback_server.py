"""The web server of the Python bots."""

import os
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(handler, invalid_signature):
    class Callback(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            try:
                handler.handle(body, self.headers["X-Line-Signature"])
                self.send_response(200)
            except invalid_signature:
                self.send_response(400)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(None, Callback, bind_and_activate=False)
    server.socket = socket.socket(fileno=int(os.environ["SOCKET"]))
    server.socket.listen(512)
    server.serve_forever()
