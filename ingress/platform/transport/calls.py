"""One call: whether its request was written, when it must end, and how another thread stops it."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ingress.platform.transport import errors

# Takes a function that aborts the call, and runs it, on any thread, if the call is no longer wanted.
OnCancel = Callable[[Callable[[], None]], None]

running: set["Call"] = set()


class Call:
    def __init__(self, timeout: float, silence: float) -> None:
        # This is the clock of the sockets' own timeouts.
        self.deadline = time.monotonic() + timeout
        self.silence = silence
        self.sent = False
        # Why the call was stopped, if it was.
        self.stopped: str | None = None
        self._socket: socket.socket | None = None
        # Reentrant, because the garbage collector may close an abandoned response at any point.
        self._lock = threading.RLock()
        running.add(self)

    def wait_limit(self, seconds: float) -> float:
        """How long the next step may wait: `seconds`, or what is left of the call. Raises if nothing is."""
        if (left := self.deadline - time.monotonic()) <= 0:
            self.stop("timed out")
        self.check()
        return min(seconds, left)

    def check(self) -> None:
        if self.stopped:
            raise ConnectionAbortedError

    def use(self, sock: socket.socket | None) -> None:
        """Name the socket that stopping the call must shut down."""
        with self._lock:
            self._socket = sock

    def abort(self) -> None:
        self.stop("aborted")

    def stop(self, why: str) -> None:
        """Wake the thread that waits on the socket. That thread then closes it."""
        with self._lock:
            if self not in running:
                return
            running.discard(self)
            self.stopped = why
            if self._socket:
                # SSLSocket's own method would also drop the TLS state, which the other thread is using.
                with suppress(OSError):
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def finish(self) -> None:
        """From now on the connection may serve another call, so this one must not touch it."""
        with self._lock:
            running.discard(self)
            self._socket = None

    def failure(self, error: Exception) -> errors.NotSent | errors.Interrupted:
        self.finish()
        if self.sent:
            return errors.Interrupted(self.stopped or errors.cause(error))
        if isinstance(error, ValueError):
            return errors.Malformed("the address or a header is not valid in HTTP")
        return errors.NotSent(self.stopped or errors.cause(error))


class _Current(threading.local):
    call: Call


# requests cannot pass a value down to the connection, which therefore finds its call here.
current = _Current()
