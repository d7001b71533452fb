"""journald's native protocol, which keeps a line's priority and fields: one datagram to a line."""

import os
import select
import socket
import time
from collections.abc import Iterable
from contextlib import suppress

ADDRESS = "/run/systemd/journal/socket"
# Of each second, how much a process may spend waiting for a journald that is behind.
_PATIENCE_SECONDS = 0.04
_WARNING = 4

# The syslog priority, the readable line, and further "NAME=value\n" fields. No value has a line break.
Entry = tuple[int, str, str]


def owns_stderr() -> bool:
    """The variable alone proves nothing: it is inherited by programs whose output is redirected."""
    with suppress(OSError):
        stderr = os.fstat(2)
        return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"
    return False


class Journal:
    """What journald cannot take in time goes to stderr without its fields, or failing that is counted."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._patience = self._renewed_at = 0.0
        self._dropped = 0

    def write(self, entries: Iterable[Entry]) -> None:
        late: list[str] = []
        for priority, line, fields in entries:
            if late or not self._send(priority, line, fields):
                late.append(f"<{priority}>{line}\n")
        if late:
            self._spill("".join(late).encode(errors="replace"))
        elif self._dropped:
            line, fields = f"log_lines_dropped count={self._dropped}", "EVENT=log_lines_dropped\n"
            if self._send(_WARNING, line, fields):
                self._dropped = 0

    def _send(self, priority: int, line: str, fields: str) -> bool:
        text = f"PRIORITY={priority}\nSYSLOG_IDENTIFIER=duduclaw\nMESSAGE={line}\n{fields}"
        try:
            connection = self._socket or self._connect()
            while True:
                try:
                    return bool(connection.send(text.encode(errors="replace")))
                except BlockingIOError:
                    if not self._wait(connection):
                        return False
        except OSError:
            self._socket = None
            return False

    def _connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8 << 20)
        connection.connect(ADDRESS)
        self._socket = connection
        return connection

    def _wait(self, connection: socket.socket) -> bool:
        began_at = time.monotonic()
        if began_at - self._renewed_at >= 1:
            self._patience, self._renewed_at = _PATIENCE_SECONDS, began_at
        if self._patience <= 0:
            return False
        waiting = select.poll()
        waiting.register(connection, select.POLLOUT)
        waiting.poll(self._patience * 1000)
        self._patience -= time.monotonic() - began_at
        return True

    def _spill(self, lines: bytes) -> None:
        sent = 0
        # Not O_NONBLOCK, which would be set for every process that shares stderr.
        with suppress(OSError), socket.fromfd(2, socket.AF_UNIX, socket.SOCK_STREAM) as stderr:
            sent = stderr.send(lines, socket.MSG_DONTWAIT)
        self._dropped += lines.count(b"\n", sent)
