"""The queue for SQLite's write lock. Its own busy handler sleeps, and starves writers under load."""

import fcntl
import os
import signal
import threading
import time

from ingress.home import Home


class WriteLock:
    """Kernel locks, so a holder's death frees them.

    All but `urgent` writers pass a turnstile first, which leaves a webhook at most one of them to wait for.
    """

    def __init__(self, home: Home, *, urgent: bool) -> None:
        names = ["write.lock"] if urgent else ["turnstile.lock", "write.lock"]
        self._files = [home.open_run_file(name) for name in names]

    def acquire(self, seconds: float) -> bool:
        if all(_try(file) or _wait(file, seconds) for file in self._files):
            return True
        self.release()
        return False

    def release(self) -> None:
        for file in reversed(self._files):
            fcntl.flock(file, fcntl.LOCK_UN)

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())


def _try(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait(file: int, seconds: float) -> bool:
    # flock has no timeout, and only the main thread can be interrupted. The others write rarely.
    if threading.current_thread() is not threading.main_thread():
        for _ in range(int(seconds * 1000)):
            time.sleep(0.001)
            if _try(file):
                return True
        return False
    waiting = True

    def interrupt(*_: object) -> None:
        nonlocal waiting
        if waiting:
            waiting = False
            raise TimeoutError

    signal.signal(signal.SIGALRM, interrupt)
    try:
        # Repeating, in case the first signal comes before the call has begun to wait.
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
        fcntl.flock(file, fcntl.LOCK_EX)
        waiting = False
    except TimeoutError:
        return False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return True
