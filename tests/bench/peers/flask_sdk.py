"""line-bot-sdk on Flask, replying inside the request. It stores nothing, so it is the ceiling."""

from flask import Flask, request
from linebot.v3 import WebhookParser
from linebot.v3.messaging import ApiClient, Configuration, MessagingApi, ReplyMessageRequest, TextMessage

from tests.bench import traffic
from tests.bench.peers.bot import SETTINGS

_configuration = Configuration(host=SETTINGS["line_url"], access_token=traffic.TOKEN)
_configuration.connection_pool_maxsize = SETTINGS["threads"]
_line = MessagingApi(ApiClient(_configuration))
_parser = WebhookParser(traffic.SECRET)
app = Flask(__name__)


@app.get("/healthz")
def healthz():
    return ""


@app.post("/webhook/line")
def webhook():
    for event in _parser.parse(request.get_data(as_text=True), request.headers["X-Line-Signature"]):
        if not SETTINGS["paused"]:
            messages = [TextMessage(text=event.message.text)]
            _line.reply_message(ReplyMessageRequest(reply_token=event.reply_token, messages=messages))
    return ""
