"""An echo bot on LINE's Python SDK. It knows nothing of duduclaw-ingress."""

import os
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from linebot.v3 import WebhookHandler
from linebot.v3.exceptions import InvalidSignatureError
from linebot.v3.messaging import (
    ApiClient,
    ApiException,
    Configuration,
    MessagingApi,
    ReplyMessageRequest,
    TextMessage,
)
from linebot.v3.webhooks import MessageEvent, TextMessageContent

handler = WebhookHandler(os.environ["CHANNEL_SECRET"])
line_bot_api = MessagingApi(ApiClient(Configuration(access_token=os.environ["CHANNEL_TOKEN"])))
line_bot_api.line_base_path = os.environ["API_URL"]


@handler.add(MessageEvent, message=TextMessageContent)
def echo(event):
    messages = [TextMessage(text=f"bot: {event.message.text}")]
    try:
        sent = line_bot_api.reply_message(
            ReplyMessageRequest(reply_token=event.reply_token, messages=messages)
        )
        result = f"sent {len(sent.sent_messages)}"
    except ApiException as error:
        result = f"refused {error.status}"
    os.write(1, f"{event.message.text} {result}\n".encode())


class Callback(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        try:
            handler.handle(body, self.headers["X-Line-Signature"])
            self.send_response(200)
        except InvalidSignatureError:
            self.send_response(400)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(None, Callback, bind_and_activate=False)
server.socket = socket.socket(fileno=int(os.environ["SOCKET"]))
server.socket.listen(512)
server.serve_forever()
