"""The service's two clocks. Call them as `clock.now()`, so that a test can replace them."""

import time


def now() -> float:
    """Wall time, for whatever is stored, shown or compared with LINE's timestamps."""
    return time.time()


def steady() -> float:
    """For leases and timeouts.

    It is the same in every process of this host, and setting the clock does not change it.
    """
    return time.monotonic()
