"""The echo bot that the durable peers share. It runs in their processes, and uses the service's own
signature check and LINE client, so that a difference in speed is one of queueing."""

import os

import falcon
import falcon.asgi
import orjson

from ingress.line.api import Client
from ingress.line.signature import verify
from tests.bench import traffic

SETTINGS = orjson.loads(os.environ["BENCH_PEER"])
_line = Client(SETTINGS["line_url"], SETTINGS["line_url"], traffic.TOKEN)


def echo(event):
    _line.reply(event["replyToken"], {"messages": [{"type": "text", "text": event["message"]["text"]}]})


def webhook(enqueue):
    """A Falcon application that calls `enqueue(event)` before its 200."""

    def accept(request, body):
        if not verify(traffic.SECRET, body, request.get_header("X-Line-Signature", default="")):
            raise falcon.HTTPUnauthorized
        for event in orjson.loads(body)["events"]:
            enqueue(event)

    class Threaded:
        def on_get(self, request, response):
            pass

        def on_post(self, request, response):
            accept(request, request.bounded_stream.read())

    class Looped:
        async def on_get(self, request, response):
            pass

        async def on_post(self, request, response):
            # Blocks the loop on purpose: SQLite has one writer, and a hop to a thread only adds cost.
            accept(request, await request.stream.read())

    app, resource = (
        (falcon.asgi.App(), Looped()) if SETTINGS["server"] == "asgi" else (falcon.App(), Threaded())
    )
    app.add_route("/webhook/line", resource)
    app.add_route("/healthz", resource)
    return app
