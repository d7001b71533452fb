"""journald's native protocol, which keeps a line's priority and fields: one datagram to a line.

The standard SysLogHandler cannot send fields, and it waits for a journald that is behind.
"""

import logging
import os
import re
import socket
from collections.abc import Mapping
from contextlib import suppress

from ingress.platform.log_format import lines_of, quoted, text
from ingress.platform.log_output import STDERR, DroppingHandler

ADDRESS = "/run/systemd/journal/socket"
_PRIORITIES = {"info": 6, "warning": 4, "error": 3}


def owns_stderr() -> bool:
    """The variable alone proves nothing: it is inherited by programs whose output is redirected."""
    with suppress(OSError):
        stderr = os.fstat(STDERR)
        return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"
    return False


def named_fields(event: str, fields: Mapping[str, object]) -> str:
    """A "NAME=value" line for each field. No value has a line break."""
    named = f"EVENT={event}\n"
    for key, value in fields.items():
        if value is not None:
            shown = str(value)
            named += f"{key.upper()}={shown if shown.isprintable() else quoted(shown)}\n"
    # A field may be repeated, so a search for any of the alert's events finds the alert.
    if several := fields.get("ingress_ids"):
        named += "".join(f"INGRESS_ID={one}\n" for one in re.findall(r"\w+", str(several)))
    return named


class JournalHandler(DroppingHandler):
    """If journald is behind, a line goes to stderr without its fields. If that fails too, it is dropped."""

    _socket: socket.socket | None = None

    def write(self, record: logging.LogRecord) -> int:
        late: list[str] = []
        for level, event, fields in lines_of(record):
            priority, line = _PRIORITIES[level], text(event, fields)
            if late or not self._send(priority, line, named_fields(event, fields)):
                late.append(f"<{priority}>{line}\n")
        return self.write_to_stderr("".join(late)) if late else 0

    def _send(self, priority: int, line: str, fields: str) -> bool:
        entry = f"PRIORITY={priority}\nSYSLOG_IDENTIFIER=duduclaw\nMESSAGE={line}\n{fields}"
        try:
            connection = self._socket or self._connect()
            while True:
                try:
                    return bool(connection.send(entry.encode(errors="replace")))
                except BlockingIOError:
                    if not self.wait_for_room(connection.fileno()):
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
