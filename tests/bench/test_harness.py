"""The benchmark's checks can fail: a broken system gets no score."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import uvloop

from tests.bench import Broken, disks, report, runner
from tests.bench.measures import speed
from tests.bench.system import System
from tests.programs import need

# A bot in a few lines, with one fault of the test's choosing in its handling of one message.
BOT = """
import http.server, json, os, sys, urllib.request
from tests.bench import traffic
port, line, fault, paused = sys.argv[1:]

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self, status=200):
        self.send_response_only(status)
        self.end_headers()

    def do_POST(self):
        events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["events"]
        if not events:
            return self.do_GET()
        [event] = events
        now = fault if event["webhookEventId"] == traffic.event_id(70) else None
        if now == "crashes":
            os._exit(1)
        for _ in range({"loses": 0, "repeats": 2}.get(now, 1)):
            with open("stored", "a") as file:
                file.write(event["webhookEventId"] + " ")
            text = traffic.text(7) if now == "confuses" else event["message"]["text"]
            to = {"to": event["source"]["userId"]} if now == "pushes" else {"replyToken": event["replyToken"]}
            if paused == "False":
                url = line + "/v2/bot/message/" + ("push" if now == "pushes" else "reply")
                body = json.dumps({**to, "messages": [{"text": text}]}).encode()
                headers = {"Authorization": "Bearer " + traffic.TOKEN}
                urllib.request.urlopen(urllib.request.Request(url, body, headers)).close()
        self.do_GET(503 if now == "refuses" else 200)

http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
"""


class Bot(System):
    key = staticmethod("01BENCH{:019d}".format)

    def configure(self):
        self.fakes.patience = 0.2
        (self.folder / "bot.py").write_text(BOT)

    def commands(self):
        yield ("bot", self.port, self.fakes.url, self.settings, self.paused)

    def stored(self):
        return (self.folder / "stored").read_text().split()


def run(measure, fault, folder):
    return uvloop.run(measure(Bot(folder, "local", fault), SimpleNamespace(seconds=0)))


@pytest.mark.parametrize("measure", [speed.accept, speed.reply])
def test_a_sound_system_scores_and_leaves_nothing_behind(measure, tmp_path):
    assert run(measure, "none", tmp_path)["events"] == 128
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("measure", "fault", "why"),
    [
        (speed.accept, "loses", "not each stored once"),
        (speed.accept, "repeats", "not each stored once"),
        (speed.accept, "refuses", "answered with 503"),
        (speed.accept, "crashes", "closed with its webhook unanswered"),
        (speed.reply, "loses", "1 events were never answered"),
        (speed.reply, "repeats", "second answer"),
        (speed.reply, "confuses", "did not echo its own event"),
        (speed.reply, "pushes", "by Push"),
    ],
)
def test_a_broken_system_has_no_score(measure, fault, why, tmp_path):
    with pytest.raises(Broken, match=why):
        run(measure, fault, tmp_path)


def test_the_slow_disk_still_syncs_and_reports_errors(tmp_path):
    need("cc")
    script = """
import os, pytest
assert "slow_disk.so" in open("/proc/self/maps").read()
for sync in (os.fsync, os.fdatasync):
    sync(os.open("file", os.O_CREAT | os.O_WRONLY))
    pytest.raises(OSError, sync, 999)
"""
    environment = {"HOME": str(tmp_path), **disks.environment("slow", tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment).returncode == 0


def judge(measure, figure, **rounds):
    results = [
        {"measure": measure, "disk": "local", "system": system}
        | runner.summary([{figure: value} if value else {"error": "lost"} for value in values])
        for system, values in rounds.items()
    ]
    [row] = report.verdicts(results)
    return row["value"], row["peer"], row["verdict"]


def test_a_ratio_is_of_medians_against_the_best_of_its_rivals():
    rates = {"huey": [100], "pgqueuer": [200], "valkey": [1000], "flask": [9000]}
    assert judge("reply", "per_second", ours=[1, 600, 700], **rates) == (3, "pgqueuer", "met")
    assert judge("reply", "per_second", ours=[300], **rates) == (1.5, "pgqueuer", "missed")
    assert judge("accept", "per_second", ours=[500], **rates) == (0.5, "valkey", "missed")


def test_one_broken_round_voids_the_ratio():
    assert judge("reply", "per_second", ours=[900, None, 900], huey=[100])[2] == "broken"
    assert judge("reply", "per_second", ours=[900], huey=[None], pgqueuer=[100])[2] == "broken"
