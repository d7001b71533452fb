"""What the supervisor tells systemd: see sd_notify(3). Without systemd, none of it does anything."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from ingress.platform import clock

_STATUS_SECONDS = 3
# A systemd that is busy reads its socket soon. One that is stuck must not hold up the supervisor.
_SEND_SECONDS = 1
# Sent repeatedly during a start, reload or stop, because the supervisor has its own time limits for those.
_MORE_TIME = "EXTEND_TIMEOUT_USEC=30000000"


class Notifier:
    def __init__(self) -> None:
        # These are removed from the environment. Otherwise gunicorn would report its own readiness as the
        # service's.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        watched = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        watchdog = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._pause = min(_STATUS_SECONDS, watchdog / 3) if watchdog else _STATUS_SECONDS
        self._watchdog = watched and watchdog > 0
        self._ticked_at = 0.0
        self._status = ""
        self._describe: Callable[[], str] | None = None

    def ready(self, status: Callable[[], str]) -> None:
        self._describe = status
        self._send("READY=1", status=status())

    def reloading(self, status: str) -> None:
        self._describe = None
        self._send("RELOADING=1", _MORE_TIME, status=status)

    def stopping(self) -> None:
        self._describe = None
        self._send("STOPPING=1", _MORE_TIME, status="Stopping: running turns finish first")

    def tick(self) -> None:
        """Call this on every iteration of the supervisor's loop."""
        if self._address and clock.steady() - self._ticked_at >= self._pause:
            self._ticked_at = clock.steady()
            alive = ["WATCHDOG=1"] if self._watchdog else []
            if self._describe:
                self._send(*alive, status=self._describe())
            else:
                self._send(*alive, _MORE_TIME, status=self._status)

    def _send(self, *assignments: str, status: str) -> None:
        lines = [*assignments, *([f"STATUS={status}"] if status != self._status else [])]
        if self._address and lines:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(_SEND_SECONDS)
                channel.connect(self._address)
                channel.send("\n".join(lines).encode())
                self._status = status
