"""One service to a home. The supervisor and all its children hold one lock between them."""

import fcntl
import os
import time

from ingress.errors import Refused
from ingress.home import Home

_NAME = "service.lock"
# The children of a killed supervisor take a moment to die, and `is_running` holds the lock for an instant.
_TRIES = 100
_PAUSE = 0.01


def claim(home: Home) -> int:
    """Held until this process and all that it forks have closed the descriptor."""
    descriptor = home.open_run_file(_NAME)
    for _ in range(_TRIES):
        if _lock(descriptor, fcntl.LOCK_EX):
            return descriptor
        time.sleep(_PAUSE)
    os.close(descriptor)
    raise Refused(f"the service is already running on {home.root}", "service_running")


def is_running(home: Home) -> bool:
    try:
        descriptor = os.open(home.run / _NAME, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
