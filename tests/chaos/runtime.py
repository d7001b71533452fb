"""What runs the turns: a model server, the back end of a `command` employee, and a forwarded bot."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import orjson
import requests

from simulator.line.records import Answer, answer
from simulator.line.server import Server
from tests.chaos.checker import BOT
from tests.chaos.ledger import TAG, Turn, now

CLERK = "clerk"
# A real child process for the faults to hit. It fails unless it has had the whole text and the whole answer.
CLERK_SCRIPT = r"""
text=$(cat) && [ -n "$text" ] && exec 3<>/dev/tcp/127.0.0.1/$0 || exit 1
printf 'POST /clerk HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "${#text}" "$text" >&3
read -r _ status _ <&3 && [ "$status" = 200 ] && sed '1,/^\r$/d' <&3
"""
# Each fills a LINE message, and seven take two requests.
_LONG_PARTS, _FILLER = 7, " " + "z" * 4500


def _is_probe(request):
    return request.get("events") == [] or "max_tokens" in request


class Runtime:
    def __init__(self, seed, ledger, reply_url, token):
        self._seed, self._ledger, self._reply_url, self._token = seed, ledger, reply_url, token
        self._lock, self._calls = threading.Lock(), Counter()
        # While it is clear, no turn ends.
        self.running = threading.Event()
        self.running.set()
        self._stopped = False
        self._server = Server(self._respond)
        self.port = self._server.server_address[1]

    def stop(self):
        self._stopped = True
        self.running.set()
        self._server.stop()

    def _respond(self, _method, path, _headers, body):
        employee = path.split("/")[1]
        if employee != CLERK and _is_probe(orjson.loads(body)):
            return answer(200, {"choices": [{"message": {"content": "."}}]})
        is_model = employee not in (BOT, CLERK)
        event = orjson.loads(body)["events"][0] if employee == BOT else None
        if event:
            text = event["message"]["text"]
        else:
            text = body.decode() if employee == CLERK else orjson.loads(body)["messages"][-1]["content"]
        tags = TAG.findall(text)
        with self._lock:
            self._calls[tags[0]] += 1
            dice = random.Random(f"{self._seed} {tags[0]} {self._calls[tags[0]]}")
            # A 503 promises that nothing was started, and a model's 500 has had no effect.
            if employee != CLERK and dice.random() < 0.01:
                return answer(dice.choice((500, 503)) if is_model else 503, {})
            parts = _LONG_PARTS if not event and dice.random() < 0.03 else 1
            number = len(self._ledger.turns)
            self._ledger.turns.append(turn := Turn(employee, tags, parts, now()))
        time.sleep(dice.uniform(0.3, 1.2) if dice.random() < 0.05 else dice.uniform(0, 0.1))
        self.running.wait()
        turn.ended = now()
        if dice.random() < 0.02:
            return answer(422 if is_model else 500, {})
        said = "\n\n".join(f"turn {number} part {part}{_FILLER * (parts > 1)}" for part in range(parts))
        if event:
            return answer(200 if self._reply(event["replyToken"], said) else 500, {})
        if employee == CLERK:
            return Answer(200, said.encode(), {})
        return answer(200, {"choices": [{"message": {"content": said}}]})

    def _reply(self, token, text):
        """As a bot does, through the private listener. A 400 says that the token has had its answer."""
        body = {"replyToken": token, "messages": [{"type": "text", "text": text}]}
        with requests.Session() as http:
            http.trust_env = False
            http.headers["Authorization"] = f"Bearer {self._token}"
            for _ in range(10):
                with suppress(requests.RequestException):
                    if self._stopped or http.post(self._reply_url, json=body, timeout=30).status_code < 401:
                        return True
                time.sleep(0.2)
        return False
