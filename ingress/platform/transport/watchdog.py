"""One thread for the whole process, which stops overdue calls and closes idle connections.

A socket's timeout bounds only one read, so it does not end a call to a server that sends a byte now and then.
"""

import threading
import time

from ingress.platform.transport import calls, connections

_CHECK_SECONDS = 0.1

_lock = threading.Lock()
_watching = False


def start() -> None:
    """Call after a call has begun. The thread ends by itself when there is nothing left to watch."""
    global _watching
    with _lock:
        if not _watching:
            threading.Thread(target=_watch, name="transport-watchdog", daemon=True).start()
            _watching = True


def _watch() -> None:
    global _watching
    while True:
        time.sleep(_CHECK_SECONDS)
        with _lock:
            # The calls come first, because a call that finishes meanwhile leaves an idle connection.
            busy = _stop_overdue_calls()
            if not (_close_idle_connections() or busy):
                _watching = False
                return


def _stop_overdue_calls() -> bool:
    now, running = time.monotonic(), calls.running.copy()
    for call in running:
        if now >= call.deadline:
            call.stop("timed out")
    return bool(running)


def _close_idle_connections() -> bool:
    with connections.pools_lock:
        left = [pool.close_expired() for pool in connections.pools]
    return any(left)
