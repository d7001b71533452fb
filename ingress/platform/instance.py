"""Only one service may run on a home. The supervisor and its children share one lock."""

import fcntl
import os
import time

from ingress.platform.errors import Refused
from ingress.platform.home import Home, lock_folder

# The children of a killed supervisor take a moment to die, and `is_running` holds the lock for an instant.
_TRIES = 100
_PAUSE = 0.01


def claim(home: Home) -> int:
    """Held until this process and all that it forks have closed the descriptor."""
    for _ in range(_TRIES):
        if (descriptor := lock_folder(home.root)) is not None:
            return descriptor
        time.sleep(_PAUSE)
    raise Refused(f"the service is already running on {home.root}", "service_running")


def is_running(home: Home) -> bool:
    try:
        descriptor = lock_folder(home.root, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None
