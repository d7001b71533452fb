"""The receiver of copies, and the operator's alert channel."""

import orjson

from simulator.line.records import answer
from tests.chaos.ledger import Alert, Copy, now
from tests.chaos.listener import Listener


class Receivers:
    def __init__(self, ledger):
        self._ledger = ledger
        # By path, the status with which it refuses for now. With None it takes the request and hangs up.
        self.failing = {}
        self.listener = Listener(self._respond)

    def _respond(self, _method, path, _headers, body):
        if status := self.failing.get(path):
            return answer(status, {})
        request = orjson.loads(body)
        if path == "/alerts":
            self._ledger.alerts.append(Alert(request["text"], now()))
        for event in request.get("events", ()):
            self._ledger.copies.append(Copy(event["webhookEventId"], "replyToken" in event))
        return None if path in self.failing else answer(200, {})
