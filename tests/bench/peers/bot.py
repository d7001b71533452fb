"""The echo bot that the durable peers share. It runs in their processes, with the fastest client for each:
the service's own on threads, and aiohttp on an event loop."""

import functools
import inspect
import os

import aiohttp
import falcon
import falcon.asgi
import orjson

from ingress.line.api import Client
from ingress.line.signature import verify
from tests.bench import traffic

SETTINGS = orjson.loads(os.environ["BENCH_PEER"])
_line = Client(SETTINGS["line_url"], SETTINGS["line_url"], traffic.TOKEN)


def _messages(event):
    return {"messages": [{"type": "text", "text": event["message"]["text"]}]}


def echo(event):
    _line.reply(event["replyToken"], _messages(event))


@functools.cache
def _session():
    headers = {"Authorization": f"Bearer {traffic.TOKEN}", "Content-Type": "application/json"}
    return aiohttp.ClientSession(SETTINGS["line_url"], headers=headers, cookie_jar=aiohttp.DummyCookieJar())


async def echo_on_loop(event):
    body = orjson.dumps({"replyToken": event["replyToken"], **_messages(event)})
    async with _session().post("/v2/bot/message/reply", data=body, raise_for_status=True) as response:
        await response.read()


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
