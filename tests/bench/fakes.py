"""A lean LINE, a slow model and a bot on one port, in the load generator's own event loop.

The simulator is stricter, but a thread for each connection would take the cores that are being measured.
"""

import asyncio
from time import perf_counter

import orjson

from tests.bench import Broken, traffic, wire

_AUTHORIZATION = f"Bearer {traffic.TOKEN}".encode()
_SENT = wire.response(200, b'{"sentMessages":[{"id":"1","quoteToken":"q"}]}')
_INFO = orjson.dumps({"userId": traffic.DESTINATION, "basicId": "@bench", "displayName": "Bench"})
# The second account of the outage measure.
OTHER_TOKEN, OTHER_DESTINATION = "other", "U" + "a" * 32
_OTHER_INFO = wire.response(200, orjson.dumps({"userId": OTHER_DESTINATION}))
_FIXED = {
    b"/v2/bot/chat/loading/start": wire.response(202, b"{}"),
    b"/v2/bot/message/quota": wire.response(200, b'{"type":"none"}'),
    b"/v2/bot/message/quota/consumption": wire.response(200, b'{"totalUsage":0}'),
    b"/v2/bot/info": wire.response(200, _INFO),
}
_NOT_FOUND = wire.response(404, b'{"message":"Not found"}')


class Fakes:
    def __init__(self, patience=60):
        self.patience = patience
        # By message number: when it was answered.
        self.answered = {}
        self.pushed = set()
        # The numbers of the events that a bot was sent again, and the ids of those that were copied.
        self.replayed, self.copied = [], set()
        self.faults = []
        self.turns = 0
        self.turn_seconds = 5
        self.model_down = False

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Client(self), "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception):
        self._server.close()

    async def wait(self, numbers):
        """Until all are answered. Gives up on a system that has stopped answering."""
        for number in numbers:
            count, since = len(self.answered), perf_counter()
            while number not in self.answered:
                self.check()
                await asyncio.sleep(0.02)
                if len(self.answered) > count:
                    count, since = len(self.answered), perf_counter()
                elif perf_counter() - since > self.patience:
                    raise Broken(f"{len(set(numbers) - self.answered.keys())} events were never answered")

    def check(self):
        if self.faults:
            raise Broken(f"{len(self.faults)} bad answers; the first {self.faults[0]}")

    def record(self, head, body):
        number = traffic.number_of(body.get("replyToken") or body["to"])
        if _AUTHORIZATION not in head:
            self.faults.append("had no access token")
        elif number in self.answered:
            self.faults.append("was a second answer to one event")
        elif traffic.text(number) not in body["messages"][0]["text"]:
            self.faults.append("did not echo its own event")
        else:
            self.answered[number] = perf_counter()
            if "to" in body:
                self.pushed.add(number)


class _Client(wire.Connection):
    def __init__(self, fakes):
        self.fakes = fakes

    def received(self, head, body):
        path = head.split(b" ", 2)[1]
        if path in (b"/v2/bot/message/reply", b"/v2/bot/message/push"):
            self.fakes.record(head, orjson.loads(body))
            self.transport.write(_SENT)
        elif path.endswith(b"/chat/completions") and self.fakes.model_down:
            asyncio.get_running_loop().call_later(1, self._refuse)
        elif path.endswith(b"/chat/completions"):
            self.fakes.turns += 1
            asyncio.get_running_loop().call_later(self.fakes.turn_seconds, self._complete, orjson.loads(body))
        elif path == b"/copy":
            self.fakes.copied.update(event["webhookEventId"] for event in orjson.loads(body)["events"])
            self.transport.write(_SENT)
        elif path == b"/callback":
            # A bot on another machine, whose own reply to LINE costs this one nothing.
            (event,) = orjson.loads(body)["events"]
            reply = {"replyToken": event["replyToken"], "messages": [event["message"]]}
            if event["deliveryContext"]["isRedelivery"]:
                self.fakes.replayed.append(traffic.number_of(event["replyToken"]))
            else:
                self.fakes.record(_AUTHORIZATION, reply)
            asyncio.get_running_loop().call_later(self.fakes.turn_seconds, self.transport.write, _SENT)
        elif path == b"/v2/bot/info" and _AUTHORIZATION not in head:
            self.transport.write(_OTHER_INFO)
        else:
            self.transport.write(_FIXED.get(path, _NOT_FOUND))

    def _refuse(self):
        if not self.transport.is_closing():
            self.transport.write(wire.response(503, b"{}"))

    def _complete(self, request):
        message = {"role": "assistant", "content": request["messages"][-1]["content"]}
        completion = {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 20},
        }
        if not self.transport.is_closing():
            self.transport.write(wire.response(200, orjson.dumps(completion)))
