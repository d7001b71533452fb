"""The real process tree in a scratch home, against the simulator."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import apsw
import psutil
import requests
import tomlkit

from ingress.platform.digests import digest
from ingress.platform.home import Home
from simulator.line import Simulator
from tests.clocks import Clocks

ROOT = Path(__file__).parents[1]

# A `command` employee. It notes each turn, and does as the text says.
SCRIPT = r"""
text=$(cat)
printf '%s\0' "$text" >> turns
case "$text" in
  *hold:*) gate=${text##*hold:}; while [ ! -e "gate-$gate" ]; do sleep 0.02; done ;;
  fail*) exit 3 ;;
  silent*) exit 0 ;;
  sh:*) eval "${text#sh:}"; exit ;;
esac
printf 're: %s' "$text"
"""


def wait_for(condition, timeout=30):
    give_up_at = time.monotonic() + timeout
    while not (found := condition()):
        if time.monotonic() > give_up_at:
            raise TimeoutError(f"still false after {timeout} s")
        time.sleep(0.01)
    return found


def overlay(under, over):
    """`over` wins, table by table; None removes a key."""
    merged = dict(under)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = overlay(merged.get(key, {}), value) if isinstance(value, dict) else value
    return merged


class Service:
    def __init__(self, folder):
        self.folder = folder
        self.home = Home(folder / "home")
        self.home.root.mkdir(mode=0o700)
        self.process = None
        self.clocks = Clocks.create(folder / "clock")
        self.line = Simulator(now=self.now)
        self.http = requests.Session()
        self.http.trust_env = False
        self.environment = {
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(ROOT),
            "DUDUCLAW_HOME": str(self.home.root),
            "TEST_CLOCK": str(folder / "clock"),
        }

    def __enter__(self):
        line = self.line.__enter__()
        self.configure(
            general={"default_agent": "assistant", "default_language": "en"},
            gateway={"port": 0, "admin_port": 0},
            channels={
                "line_channel_token": line.token,
                "line_channel_secret": line.secret,
                "line_api_url": line.url,
                "line_data_url": line.url,
            },
            channel_ingress={"line_workers": 2},
        )
        self.employee("assistant", agent={"role": "main"})
        return self

    def __exit__(self, *error):
        self.kill()
        self.http.close()
        self.line.__exit__(*error)

    # Time

    def now(self):
        return self.clocks.wall()

    def advance(self, seconds):
        """Let time pass."""
        # An event that was just accepted would otherwise look as if it had missed its snapshot.
        due = "SELECT 1 FROM ingress_events WHERE snapshot IS NULL AND status = 'ready' AND retry_at IS NULL"
        if seconds > 60 and self.process and self.process.poll() is None:
            wait_for(lambda: not self.sql(due))
        self.step_clock(seconds)

    def approach_expiry(self, event):
        """Leave the event's reply token just under ten seconds, however long the test has taken so far."""
        self.step_clock(self.row(event)["deadline"] - 9.9 - self.now())

    def skip_backoff(self, event):
        """Move the clock to the event's next try, if it is waiting for one."""
        self.step_clock(max(0, (self.row(event)["retry_at"] or 0) - self.now()))

    def step_clock(self, seconds):
        """Move the wall clock of the service and of the simulator, whatever they are doing."""
        self.clocks.wall.step(seconds)

    def advance_steady(self, seconds):
        """Move the clock of leases and timeouts. Beyond 15 s at once, every child looks hung."""
        self.clocks.steady.step(seconds)

    def skip_steady(self, seconds):
        """The same, for a test that is not about hangs: from now on, no child looks hung."""
        self.clocks.ignore_hangs()
        self.advance_steady(seconds)

    def hurry(self, condition):
        """Run the clock of leases and timeouts fast until the condition holds."""
        return wait_for(lambda: condition() or self.skip_steady(0.1))

    def allow_timed_calls(self):
        """Before the start: let the service show the loading animation, and poll for tokens and quotas."""
        self.environment["TEST_TIMED_CALLS"] = "1"

    # Settings

    def write(self, name, text, *, settled=True):
        """Replace a file of the home; `settled` dates it back, which spares the wait for a fresh edit."""
        path = self.home.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "draft"
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        if settled:
            os.utime(draft, (time.time() - 5,) * 2)
        draft.replace(path)

    def edit(self, name, **tables):
        path = self.home.root / name
        self.write(
            name, tomlkit.dumps(overlay(tomllib.loads(path.read_text()) if path.exists() else {}, tables))
        )

    def configure(self, **tables):
        self.edit("config.toml", **tables)

    def switch(self, **keys):
        self.configure(channel_ingress=keys)

    def access(self, everyone=None, **tables):
        self.edit("access.toml", **({"global": everyone} if everyone else {}), **tables)

    def employee(self, employee_id="assistant", **tables):
        self.edit(f"agents/{employee_id}/agent.toml", **overlay({"agent": {"name": employee_id}}, tables))

    def scripted(self, employee_id="assistant", **runtime):
        """Make the employee run SCRIPT."""
        self.employee(
            employee_id, runtime={"provider": "command", "command": ["sh", "-c", SCRIPT], **runtime}
        )

    def turns(self, employee_id="assistant"):
        """The text of each turn that a scripted employee has begun."""
        path = self.home.agents / employee_id / "turns"
        return path.read_text().split("\0")[:-1] if path.exists() else []

    def open_gate(self, gate, employee_id="assistant"):
        """Let the turns whose text ends in hold:<gate> finish."""
        (self.home.agents / employee_id / f"gate-{gate}").touch()

    # Processes

    def command(self, *arguments):
        return [sys.executable, "-m", "tests.launch", *map(str, arguments)]

    def cli(self, *arguments, input="", env=None):
        return subprocess.run(
            self.command(*arguments),
            env=self.environment | (env or {}),
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=90,
        )

    def json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def start(self, **popen):
        starts = len(self.logged("service_ready"))
        os.utime(self.home.root, (time.time() - 5,) * 2)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command("run"),
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **popen,
            )
        wait_for(lambda: len(self.logged("service_ready")) > starts or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        self.url, self.admin_url = re.findall(r"http://\S+", self.logged("service_ready")[-1])
        self.line.webhook_url = f"{self.url}/webhook/line"
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(90) == 0, self.log

    def kill(self):
        """SIGKILL the supervisor, and see that all the rest follows."""
        if self.process and self.process.poll() is None:
            family = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            try:
                wait_for(lambda: not any(map(is_alive, family)))
            except TimeoutError as error:
                for process in filter(is_alive, family):
                    error.add_note(f"{process.cmdline()} outlived the supervisor, {process.status()}")
                raise

    def pids(self, name):
        """The children whose name starts so. For webhook and admin, that is gunicorn's arbiter."""
        latest = dict(re.findall(r"process_started process=(\S+) pid=(\d+)", self.log))
        return [int(pid) for child, pid in latest.items() if child.startswith(name)]

    def signal(self, name, number=signal.SIGKILL):
        for pid in self.pids(name):
            with suppress(ProcessLookupError):
                os.killpg(pid, number)
        # A connection to a server that is about to die would still look usable.
        self.http.close()

    # Looking

    @property
    def log(self):
        path = self.folder / "log"
        written = path.read_bytes() if path.exists() else b""
        # The last line may be only partly written.
        return written[: written.rfind(b"\n") + 1].decode()

    def logged(self, name):
        return [line for line in self.log.splitlines() if f" {name} " in f"{line} "]

    def sql(self, query, *values):
        connection = apsw.Connection(str(self.home.inbox))
        try:
            connection.set_busy_timeout(5000)
            connection.row_trace = lambda cursor, row: dict(
                zip((column[0] for column in cursor.get_description()), row, strict=True)
            )
            return connection.execute(query, values).fetchall()
        finally:
            connection.close()

    def id_of(self, event, account=None):
        return digest("line", (account or self.line).destination, event["webhookEventId"])

    def row(self, event, account=None):
        return next(
            iter(self.sql("SELECT * FROM ingress_events WHERE id = ?", self.id_of(event, account))), None
        )

    def attempts(self, event):
        return self.sql("SELECT * FROM ingress_attempts WHERE seq = ?", self.row(event)["seq"])

    def stored(self, text):
        """Whether the text is anywhere in the databases' files. Read by another process: see POSIX locks."""
        # Each WAL is read before its database, so that a checkpoint in between cannot hide the text.
        files = sorted(self.home.root.glob("*.db*"), reverse=True)
        return subprocess.run(["grep", "-qsFe", text, *files], env={"PATH": "/usr/bin:/bin"}).returncode == 0

    # Talking

    def post(self, *events, account=None):
        """Post events in one envelope, which must be accepted. Returns the first."""
        assert self.line.post(*events, account=account) == 200
        return events[0]

    def say(self, user, text, **options):
        return self.post(self.line.text(user, text, **options))

    def wait(self, event, status, reason=..., *, account=None, timeout=30):
        """The event's row, once it has that status, and that reason if one is given."""

        def reached():
            row = self.row(event, account)
            return row and row["status"] == status and reason in (..., row["reason"]) and row

        try:
            return wait_for(reached, timeout)
        except TimeoutError:
            row = self.row(event, account) or {}
            raise AssertionError(
                f"wanted {status} {reason}, have {row.get('status')} {row.get('reason')}"
            ) from None

    def wait_for_snapshot(self, event):
        return wait_for(lambda: self.row(event)["snapshot"])

    def ask(self, user, text, **options):
        """Say something, and return the last text that the conversation has had once it is completed."""
        self.wait(self.say(user, text, **options), "completed")
        return self.line.texts(options.get("group") or user)[-1]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
