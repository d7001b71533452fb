"""Runs the real service in a temporary home against the LINE simulator, for `demo` and `simulate`."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import tomlkit

from ingress.config import environment
from ingress.config.watched import SETTLE_SECONDS
from ingress.inbox import lookup
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import event_id
from ingress.platform.errors import Refused
from ingress.platform.home import Home, write_private
from ingress.platform.process_group import ProcessGroupGuard
from simulator.line import Simulator
from simulator.line.records import Event as LineEvent

T = TypeVar("T")

_READY = re.compile(r"service_ready webhook=(\S+) dashboard=(\S+)\n")
_TIMEOUT_SECONDS = 30
_SIGNAL_CHECK_SECONDS = 0.5


@contextmanager
def scratch_service() -> Iterator["ScratchService"]:
    """At the end of the block, its processes are stopped and its files are deleted."""
    with _exit_on_signals(), ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="duduclaw-"))
        yield ScratchService(Home(Path(folder)), stack.enter_context(Simulator()), stack)


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    # A signal that comes just before a wait for the keyboard, or to another thread, does not end that wait.
    # So a timer interrupts the wait now and then, and Python runs the handlers that are due.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, _SIGNAL_CHECK_SECONDS, _SIGNAL_CHECK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class ScratchService:
    def __init__(self, home: Home, line: Simulator, stack: ExitStack) -> None:
        self.home, self.line, self._stack = home, line, stack
        self._log = home.root / "service.log"

    def write(self, path: Path, tables: Mapping[str, Any]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, tomlkit.dumps(tables).encode())
        _backdate(path)

    def start(self, general: Mapping[str, Any], switches: Mapping[str, Any]) -> None:
        line = self.line
        channels = {"line_api_url": line.url, "line_data_url": line.url}
        channels |= {"line_channel_token": line.token, "line_channel_secret": line.secret}
        tables = {"general": general, "gateway": {"port": 0, "admin_port": 0}, "channels": channels}
        self.write(self.home.config, {**tables, "channel_ingress": {**switches, "drain_seconds": 0}})
        self._launch()
        ready = self.wait("the service to start", lambda: _READY.search(self.log))
        line.webhook_url, self.dashboard = f"{ready[1]}/webhook/line", ready[2]
        self.inbox = self._stack.enter_context(Inbox(self.home, read_only=True))

    @property
    def log(self) -> str:
        return self._log.read_text("utf-8", "replace")

    def post(self, event: LineEvent) -> str:
        """Returns its ingress id."""
        self.check_alive()
        if (status := self.line.post(event)) != 200:
            raise Refused(f"the webhook answered {status}")
        return event_id(self.line.destination, event["webhookEventId"])

    def event(self, ingress_id: str) -> Event:
        return lookup.with_prefix(self.inbox, ingress_id)[0].event

    def wait(self, what: str, found: Callable[[], T | None]) -> T:
        give_up_at = time.monotonic() + _TIMEOUT_SECONDS
        while not (value := found()):
            self.check_alive()
            if time.monotonic() > give_up_at:
                raise Refused(f"waited {_TIMEOUT_SECONDS} s in vain for {what}. {self._log_tail()}")
            time.sleep(0.02)
        return value

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise Refused(f"the service has stopped. {self._log_tail()}")

    def _launch(self) -> None:
        # The simulator is on loopback, where the user's proxy could not find it.
        direct = ",".join(
            filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"))
        )
        with self._log.open("ab") as log:
            _backdate(self.home.root)
            self._process = subprocess.Popen(
                # With -P, Python does not import a folder named `cli` from the current directory.
                [sys.executable, "-P", "-m", "cli", "run"],
                env={**_without_settings(), "DUDUCLAW_HOME": str(self.home.root), "no_proxy": direct},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._stack.enter_context(self._process)
        self._stack.enter_context(closing(ProcessGroupGuard())).attach(self._process.pid)
        self._stack.callback(self._stop)

    def _stop(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_TIMEOUT_SECONDS)

    def _log_tail(self) -> str:
        return "\n".join(["Its log ends:", *self.log.splitlines()[-10:]])


def _backdate(path: Path) -> None:
    """Make the file look older, so that the service does not wait for it to settle."""
    os.utime(path, (time.time() - 2 * SETTLE_SECONDS,) * 2)


def _without_settings() -> dict[str, str]:
    """The environment without the real service's settings, such as its channel and its ports."""
    return {name: value for name, value in os.environ.items() if not environment.is_setting(name)}
