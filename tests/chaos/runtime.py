"""What runs the turns: model servers, the back end of a `command` employee, and a forwarded bot."""

import base64
import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import orjson
import requests

from simulator.line.records import Answer, answer
from tests.chaos.checker import BOT, CLERK, REPEATER
from tests.chaos.ledger import TAG, Turn, now
from tests.chaos.listener import Listener
from workers.runtimes import turn_socket

MODELS = ("ann", "bob")
EMPLOYEES = (*MODELS, REPEATER, BOT, CLERK)
# The second model's fallback.
SPARE = "spare"
# A real child process for the faults to hit. It fails unless it has had the whole text and the whole answer.
CLERK_SCRIPT = r"""
text=$(cat) && [ -n "$text" ] && exec 3<>/dev/tcp/127.0.0.1/$0 || exit 1
printf 'POST /clerk HTTP/1.0\r\nSocket: %s\r\nContent-Length: %d\r\n\r\n%s' \
    "$DUDUCLAW_TURN_SOCKET" "${#text}" "$text" >&3
read -r _ status _ <&3 && [ "$status" = 200 ] && sed '1,/^\r$/d' <&3
"""
# What a server answers, to turns and probes alike, while it fails in that way. None hangs up.
FAILURES = {
    "hanging up": None,
    "key rejected": answer(401, {"error": {"code": "invalid_api_key"}}),
    "no credit": answer(429, {"error": {"code": "insufficient_quota"}}),
    "rate limited": answer(429, {}, {"Retry-After": "1"}),
    "error in a 200": answer(200, {"error": {"code": 502, "message": "upstream failed"}}),
    "half a body": Answer(200, b'{"choi', {"Content-Length": "99", "Connection": "close"}),
    **{f"HTTP {status}": answer(status, {}) for status in (404, 408, 500, 502, 503, 504, 529)},
}
# Each fills a LINE message, and seven take two requests.
_LONG_PARTS, _FILLER = 7, " " + "z" * 4500


def attachment(tag):
    return b"\x89PNG\r\n\x1a\n " + f"{tag} ".encode() + bytes(3000) + b"end"


def _is_probe(request):
    return request.get("events") == [] or "max_tokens" in request


def _read_model_request(request):
    content = request["messages"][-1]["content"]
    if isinstance(content, str):
        # Earlier messages with no answer in the history come first. Several of one turn are numbered.
        lines = [line for line in content.splitlines() if not line.startswith("⟦")] or [""]
        numbered = re.match(r"(\d+)\. ", lines[-1])
        return " ".join(lines[-int(numbered[1]) if numbered else -1 :]), []
    addresses = [part["image_url"]["url"] for part in content[1:]]
    return content[0]["text"], [base64.b64decode(one.partition(",")[2]) for one in addresses]


def _read_command_input(text):
    # An unsend erases the file under a turn that has started.
    with suppress(FileNotFoundError):
        if (last := text.splitlines()[-1]).startswith("/"):
            return text.splitlines()[0], [Path(last).read_bytes()]
    return text.splitlines()[0] if last.startswith("/") else text, []


class Runtime:
    def __init__(self, seed, ledger, reply_url, token_of):
        self._seed, self._ledger, self._reply_url, self._token_of = seed, ledger, reply_url, token_of
        self._lock, self._calls = threading.Lock(), Counter()
        # While it is clear, no turn ends.
        self.running = threading.Event()
        self.running.set()
        self._stopped = False
        # By server: a key of FAILURES, or "hanging"; and how many turns it has refused.
        self.failing, self.refused = {}, Counter()
        self.listeners = {name: Listener(partial(self._respond, name)) for name in (*EMPLOYEES, SPARE)}

    def stop(self):
        self._stopped = True
        self.failing.clear()
        self.running.set()
        for listener in self.listeners.values():
            listener.close()

    def _respond(self, server, _method, _path, headers, body):
        arrived, employee = now(), MODELS[1] if server == SPARE else server
        request = {} if employee == CLERK else orjson.loads(body)
        while self.failing.get(server) == "hanging":
            time.sleep(0.05)
        failure = self.failing.get(server)
        event = request["events"][0] if request.get("events") else None
        if _is_probe(request) or (event and event["type"] != "message"):
            return FAILURES.get(failure, answer(200, {"choices": [{"message": {"content": "."}}]}))
        if event:
            text, files = event["message"].get("text") or event["message"].get("fileName", ""), []
        else:
            text, files = _read_model_request(request) if request else _read_command_input(body.decode())
        tags = TAG.findall(text)
        if files:
            tags += [tag for file in files for tag in TAG.findall(file.decode("latin-1"))]
            tags = sorted(set(tags), key=lambda tag: self._ledger.messages[tag].position)
        if not tags:
            # Everything in it was unsent, or could not be fetched.
            return answer(422, {})
        is_model = employee not in (BOT, CLERK)
        with self._lock:
            self._calls[tags[0]] += 1
            dice = random.Random(f"{self._seed} {tags[0]} {self._calls[tags[0]]}")
            # A 503 promises that nothing was started, and a model's 500 has had no effect.
            if not failure and employee != CLERK and dice.random() < 0.01:
                failure = dice.choice(("HTTP 500", "HTTP 503")) if is_model else "HTTP 503"
            if failure in FAILURES:
                self._ledger.failed_calls.update(tags)
                self.refused[server] += 1
                return FAILURES[failure]
            parts = _LONG_PARTS if not event and dice.random() < 0.03 else 1
            number = len(self._ledger.turns)
            self._ledger.turns.append(turn := Turn(employee, tags, parts, arrived))
        turn.whole_files = all(file in map(attachment, tags) for file in files)
        if employee == CLERK and dice.random() < 0.15:
            with suppress(OSError):
                turn.approved, _ = turn_socket.call(Path(headers["Socket"]), "approve", b"card %d" % number)
        time.sleep(dice.uniform(0.3, 1.2) if dice.random() < 0.05 else dice.uniform(0, 0.1))
        self.running.wait()
        turn.ended = now()
        if dice.random() < 0.02:
            self._ledger.failed_calls.update(tags)
            turn.refused_by_fallback = server == SPARE
            return answer(422 if is_model else 500, {})
        said = "\n\n".join(f"turn {number} part {part}{_FILLER * (parts > 1)}" for part in range(parts))
        if event:
            return answer(200 if self._reply(request["destination"], event, said, dice) else 500, {})
        if employee == CLERK:
            return Answer(200, said.encode(), {})
        return answer(200, {"choices": [{"message": {"content": said}}]})

    def _reply(self, destination, event, text, dice):
        """As a bot does, through the proxy. A 400 says that the token has had its answer."""
        body = {"replyToken": event["replyToken"], "messages": [{"type": "text", "text": text}]}
        with requests.Session() as http:
            http.trust_env = False
            for tries in range(10):
                http.headers["Authorization"] = f"Bearer {self._token_of(destination)}"
                # Some bots give up on their first call.
                patience = 0.05 if not tries and dice.random() < 0.1 else 30
                with suppress(requests.RequestException):
                    if (
                        self._stopped
                        or http.post(self._reply_url, json=body, timeout=patience).status_code < 401
                    ):
                        return True
                time.sleep(0.2)
        return False
