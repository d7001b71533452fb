"""For tests of what operators do: parked events, the gated commands, and a place for alerts to go."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ingress.config.accounts import Intake
from ingress.inbox import alert_queue, answers, events, lifecycle
from ingress.inbox.intake import Envelope, accept
from ingress.line.webhook import LineEvent
from tests.service import wait_for

OPS = ("ops", "channel-ingress")


def force(inbox, event, status, reason=None, **columns):
    """Put an event in any state, with its alert, without the steps that would lead there."""
    columns |= {
        "status": status,
        "reason": reason,
        "revision": event.revision + 1,
        "updated_at": inbox.now,
        "head": 0,
    }
    names = ", ".join(f"{name} = :{name}" for name in columns)
    inbox.db.execute(f"UPDATE ingress_events SET {names} WHERE seq = {event.seq}", columns)
    event = events.get(inbox, event.seq)
    if alert := lifecycle.alert_type(event.status, event.reason):
        alert_queue.add(inbox, alert, reason, event.seq)
    return event


def park(inbox, line, status, reason, *, user=None, answer=None, count=1):
    """Store events in that state, with no service. `answer` holds the columns of a saved one."""
    sent = [line.text(user or line.user(), "a secret text") for _ in range(count)]
    channels = {"line_channel_token": line.token, "line_channel_secret": line.secret}
    credential = Intake({"channels": channels}).read_one(0, str).credential
    with inbox.transaction():
        parts = [(LineEvent(one), json.dumps(one).encode()) for one in sent]
        accept(inbox, Envelope(line.destination, parts, credential, inbox.now))
        stored = events.select(inbox, "ORDER BY seq DESC LIMIT ?", count)[::-1]
        parked = [force(inbox, event, status, reason) for event in stored]
        for event in parked if answer is not None else ():
            answers.put(inbox, answers.Answer.of(event, "token", {"messages": []})._replace(**answer))
    return parked[0] if count == 1 else parked


def crash(service, user, text="hold:crash"):
    """An uncertain event, whose turn would now finish."""
    turns, event = len(service.turns()), service.say(user, text)
    wait_for(lambda: len(service.turns()) > turns)
    service.signal("worker")
    service.wait(event, "uncertain")
    service.open_gate(text.rpartition(":")[2])
    return event


def request(service, *command):
    done = service.cli(*OPS, *command, "--json")
    assert done.returncode == 3, done.stderr
    return json.loads(done.stdout)["approval_id"]


def approved(service, admin, *command):
    """Ask, approve, and run again. Returns what was applied."""
    admin.approve(request(service, *command))
    done = service.cli(*OPS, *command, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def audited(service, event_type):
    lines = service.home.audit.read_text().splitlines() if service.home.audit.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["event_type"] == event_type]


class Pager:
    """Stands at notify_url."""

    def __init__(self):
        self.texts, self.bodies, self.status, self.refused = [], [], 200, 0
        pager = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), pager.status
                if status == 200:
                    pager.bodies.append(body)
                    pager.texts.append(body["text"])
                else:
                    pager.refused += 1
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/secret-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
