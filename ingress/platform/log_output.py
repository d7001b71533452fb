"""Log handlers that drop and count lines when their reader is behind. The standard ones would wait."""

import logging
import os
import select
import stat
import time
from collections.abc import Callable
from contextlib import suppress

STDERR = 2
# Of each second, how much a process may spend waiting for a reader that is behind.
_TIMEOUT_SECONDS = 0.04


def make_stderr_nonblocking() -> None:
    """For the service. Without this, a write waits for ever on a full pipe or a stopped terminal."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(STDERR).st_mode):
            return
        # O_NONBLOCK is shared by all who inherited the descriptor, a shell included, so we open our own.
        # Linux cannot reopen a socket, or another user's pipe; there the flag is set on the shared one.
        with suppress(OSError):
            own = os.open(f"/proc/self/fd/{STDERR}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            os.dup2(own, STDERR)
            os.close(own)
        os.set_blocking(STDERR, False)


class DroppingHandler(logging.Handler):
    """Writes to stderr. `dropped_record` makes the record that tells a reader how many lines it missed."""

    def __init__(
        self, dropped_record: Callable[[int], logging.LogRecord], on_drop: Callable[[int], object]
    ) -> None:
        super().__init__()
        self._on_drop = on_drop
        self._dropped_record = dropped_record
        self._dropped = 0
        self._wait_left = self._renewed_at = 0.0
        # The end of a line whose beginning has been written. It goes first next time.
        self._line_end = b""

    def emit(self, record: logging.LogRecord) -> None:
        if dropped := self.write(record):
            self._dropped += dropped
            self._on_drop(dropped)
        elif self._dropped and not self.write(self._dropped_record(self._dropped)):
            self._dropped = 0

    def write(self, record: logging.LogRecord) -> int:
        """Returns how many of the record's lines were dropped."""
        return self.write_to_stderr(self.format(record) + "\n")

    def write_to_stderr(self, lines: str) -> int:
        """Returns how many were dropped."""
        data, inside_line = self._line_end + lines.encode(errors="replace"), bool(self._line_end)
        sent = 0
        while sent < len(data):
            # A pipe takes up to PIPE_BUF bytes whole or not at all, so two processes' lines never mix.
            end = data.rfind(b"\n", sent, sent + select.PIPE_BUF) + 1 or len(data)
            try:
                sent += os.write(STDERR, data[sent:end])
                inside_line = not data.endswith(b"\n", 0, sent)
            except BlockingIOError:
                if not self.wait_for_room(STDERR):
                    break
            except OSError:
                # A full disk under the log, or a reader that has gone, must not stop the service.
                break
        self._line_end = data[sent : data.index(b"\n", sent) + 1] if inside_line else b""
        return data.count(b"\n", sent + len(self._line_end))

    def wait_for_room(self, descriptor: int) -> bool:
        """Wait until the reader has room. Returns False if this second's waiting time is used up."""
        began_at = time.monotonic()
        if began_at - self._renewed_at >= 1:
            self._wait_left, self._renewed_at = _TIMEOUT_SECONDS, began_at
        if self._wait_left <= 0:
            return False
        waiting = select.poll()
        waiting.register(descriptor, select.POLLOUT)
        waiting.poll(self._wait_left * 1000)
        self._wait_left -= time.monotonic() - began_at
        return True
