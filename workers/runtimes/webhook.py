"""The `webhook` runtime: the event, in an envelope signed as LINE signs it, posted to an existing bot."""

import orjson

from workers.runtimes import http
from workers.runtimes.base import Turn


def run(turn: Turn) -> str:
    body = orjson.dumps({"destination": turn.destination, "events": [turn.event]})
    headers = {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "duduclaw-ingress",
        "X-Line-Signature": turn.sign(body),
    }
    http.post(turn, turn.employee.settings.runtime.url, headers, body)
    # The bot replies by itself.
    return ""
