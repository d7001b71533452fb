"""A queue for SQLite's write lock. SQLite's own busy handler sleeps, which starves writers under load."""

import fcntl
import functools
import os
import signal
import threading
import time

from ingress.platform.home import Home


class WriteLock:
    """Uses file locks, which the kernel frees when their holder dies.

    A writer that is not `urgent` takes a second lock, the turnstile, first. So a webhook never waits for more
    than one such writer.
    """

    def __init__(self, home: Home, *, urgent: bool) -> None:
        names = ["write.lock"] if urgent else ["turnstile.lock", "write.lock"]
        self._files = [home.open_run_file(name) for name in names]
        self._held = False

    def acquire(self, seconds: float) -> bool:
        """Returns whether the lock was taken in time. If it is held already, this returns at once."""
        if not self._held:
            for file in self._files:
                if not (_try(file) or (seconds and _wait(file, seconds))):
                    self.release()
                    return False
            self._held = True
        return True

    def release(self) -> None:
        self._held = False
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
    # flock has no timeout, and a signal can interrupt only the main thread. Other threads rarely write, so
    # they poll.
    if threading.current_thread() is not threading.main_thread():
        for _ in range(int(seconds * 1000)):
            time.sleep(0.001)
            if _try(file):
                return True
        return False
    alarm = _alarm()
    try:
        alarm.waiting = True
        # The timer repeats, in case the first signal comes before flock has begun to wait.
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
        fcntl.flock(file, fcntl.LOCK_EX)
        alarm.waiting = False
    except TimeoutError:
        return False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return True


class _Alarm:
    waiting = False

    def __call__(self, *_: object) -> None:
        if self.waiting:
            self.waiting = False
            raise TimeoutError


@functools.cache
def _alarm() -> _Alarm:
    signal.signal(signal.SIGALRM, alarm := _Alarm())
    return alarm
