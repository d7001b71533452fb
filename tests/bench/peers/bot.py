"""The echo bot that the durable peers share. It runs in their processes, and uses the service's own
signature check and LINE client, so that a difference in speed is one of queueing."""

import inspect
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
    asynchronous = inspect.iscoroutinefunction(enqueue)

    def verified(request, body):
        if not verify(traffic.SECRET, body, request.get_header("X-Line-Signature", default="")):
            raise falcon.HTTPUnauthorized
        return orjson.loads(body)["events"]

    class Threaded:
        def on_get(self, request, response):
            pass

        def on_post(self, request, response):
            for event in verified(request, request.bounded_stream.read()):
                enqueue(event)

    class Looped:
        async def on_get(self, request, response):
            pass

        async def on_post(self, request, response):
            for event in verified(request, await request.stream.read()):
                if asynchronous:
                    await enqueue(event)
                else:
                    # Blocks the loop on purpose: SQLite has one writer, and a hop to a thread only adds cost.
                    enqueue(event)

    app, resource = (
        (falcon.asgi.App(), Looped()) if SETTINGS["server"] == "asgi" else (falcon.App(), Threaded())
    )
    app.add_route("/webhook/line", resource)
    app.add_route("/healthz", resource)
    return app
