"""The demo's scenes. Each claim is checked against what the employee ran and what the simulator received."""

import os
import secrets
import signal
from functools import partial

import click
import requests

from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Status
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from simulator.scratch_service import ScratchService

EMAIL = "admin@example.com"

# The demo's employee. It writes each message to the file `turns`. The first time that a chat asks for a
# report, it writes its worker's pid to the file `worker` and hangs, so that the demo can kill that worker.
_EMPLOYEE = r"""
text=$(cat)
printf '%s\n' "$text" >> turns
case "$text" in
  *report*) if mkdir "began-$DUDUCLAW_SESSION_ID"; then echo $PPID > pid; mv pid worker; sleep 3600; fi ;;
  *refund*) exit 1 ;;
esac
printf 'You said: %s' "$text"
"""


class Demo:
    def __init__(self, service: ScratchService) -> None:
        self.password = secrets.token_urlsafe(12)
        self._service, self._line = service, service.line
        self._folder = service.home.agents / "assistant"
        self._user = self._line.user()
        self._http = requests.Session()
        self._http.trust_env = False

    def show(self) -> None:
        service = self._service
        runtime = {"provider": "command", "command": ["sh", "-c", _EMPLOYEE], "timeout_seconds": 3600}
        service.write(self._folder / "agent.toml", {"agent": {"role": "main"}, "runtime": runtime})
        with Users(service.home) as users:
            users.add(EMAIL, self.password)
        service.start({"default_agent": "assistant", "default_language": "en"}, {"line_workers": 2})
        click.echo(f"The real service is running in {service.home.root}. LINE is simulated on this machine.")
        with self._http:
            self._sign_in()
            for scene in (self._answer, self._duplicate, self._late, self._crash, self._populate):
                scene()

    def _answer(self) -> None:
        _heading("1. A message is answered")
        self._hello = self._line.text(self._user, "Hello")
        self._await(self._service.post(self._hello), Status.COMPLETED)
        _check('"Hello" is stored, and answered by a free Reply', self._received() == [("reply", "Hello")])

    def _duplicate(self) -> None:
        _heading("2. A duplicate is dropped")
        self._service.post(self._hello)
        self._service.post(self._line.redelivered(self._hello))
        # The chat is answered in order, so any second "Hello" would have run before this.
        self._await(self._say("Are you there?"), Status.COMPLETED)
        _check("LINE posts it twice more and gets 200, but it has run only once", self._runs("Hello") == 1)
        _check("The user sees no second answer", self._received()[1:] == [("reply", "Are you there?")])

    def _late(self) -> None:
        _heading("3. A late answer is pushed")
        self._await(self._say("Sorry, I was in a tunnel", age=90), Status.COMPLETED)
        _check(
            "The reply token is 90 s old, so the answer goes to the same chat by Push",
            self._received()[2:] == [("push", "Sorry, I was in a tunnel")],
        )

    def _crash(self) -> None:
        _heading("4. A worker is killed in mid-turn")
        report, thanks = "Write my report", "Thanks"
        first = self._say(report)
        second = self._say_then_kill(thanks)
        parked = self._await(first, Status.UNCERTAIN)
        _check("After SIGKILL the event is kept as `uncertain`, and not run again", self._runs(report) == 1)
        self._await(self._say("Good morning", self._line.user()), Status.COMPLETED)
        waiting = self._service.event(second).status is Status.READY and not self._runs(thanks)
        _check("The chat's next message waits behind it, while other chats are answered", waiting)
        self._rerun(parked)
        self._await(second, Status.COMPLETED)
        _check(
            "An Admin consents to a rerun: both are answered, in order, and nothing is lost",
            [text for _, text in self._received()[3:]] == [report, thanks] and self._runs(report) == 2,
        )

    def _populate(self) -> None:
        """Fill the dashboard with ordinary traffic, and with events that need an operator."""
        line, texts = self._line, ("When do you open?", "Do you deliver?", "A table for two, please")
        for ingress_id in [self._say(text, line.user()) for text in texts * 4]:
            self._await(ingress_id, Status.COMPLETED)
        self._await(self._say("I would like a refund", line.user()), Status.UNDELIVERED)
        line.quota = line.usage
        self._await(self._say("Is my order ready?", line.user(), age=90), Status.UNDELIVERED)
        line.quota = None
        blocked = self._say("Where is the report?", user := line.user())
        self._say_then_kill("Hello?", user)
        self._await(blocked, Status.UNCERTAIN)
        if self._http.get(self._service.dashboard, timeout=30).status_code != 200:
            raise Refused("the dashboard does not answer")

    def _say(self, text: str, user: str | None = None, age: float = 0) -> str:
        return self._service.post(self._line.text(user or self._user, text, age=age))

    def _say_then_kill(self, text: str, user: str | None = None) -> str:
        """Send a message, and kill the worker that is running the report's turn.

        It first waits for that turn to begin. Otherwise the two messages would be merged into one turn.
        """
        self._service.wait("the turn to begin", (named := self._folder / "worker").exists)
        ingress_id = self._say(text, user)
        os.kill(int(named.read_text()), signal.SIGKILL)
        named.unlink()
        return ingress_id

    def _await(self, ingress_id: str, status: Status) -> Event:
        look = partial(self._service.event, ingress_id)
        self._service.wait(f"an event to become {status}", lambda: look().status == status)
        return look()

    def _received(self) -> list[tuple[str, str]]:
        """How each answer reached the user, and what it was the answer to."""
        mine = (sent for sent in self._line.sent if sent.to == self._user)
        return [(sent.via, text.removeprefix("You said: ")) for sent in mine for text in sent.texts]

    def _runs(self, text: str) -> int:
        return (self._folder / "turns").read_text().splitlines().count(text)

    def _sign_in(self) -> None:
        token = self._call("login", email=EMAIL, password=self.password)["access_token"]
        self._http.headers["Authorization"] = f"Bearer {token}"

    def _rerun(self, event: Event) -> None:
        which = {
            "ingress_id": event.id,
            "expected_revision": event.revision,
            "expected_attempt": event.attempt,
        }
        order = {"action": "rerun", "note": "The report was never written.", "confirm_duplicate_risk": True}
        self._call("rpc", method="channel_ingress.resolve", params=which | order)

    def _call(self, endpoint: str, **body: object) -> dict[str, object]:
        response = self._http.post(f"{self._service.dashboard}/api/{endpoint}", json=body, timeout=30)
        fields: dict[str, object] = response.json()
        if "error" in fields:
            raise Refused(f"/api/{endpoint} answered {fields['error']}")
        return fields


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _check(claim: str, holds: bool) -> None:
    if not holds:
        raise Refused(f"this did not hold: {claim}")
    click.echo(f"   {click.style('ok', fg='green')}  {claim}")
