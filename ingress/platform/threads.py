"""Runs blocking calls for an event loop.

`ThreadPoolExecutor` does not serve here. Its threads never end, so a burst would leave thousands behind, and
it waits for them at exit, where a stuck turn must be abandoned.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

IDLE_SECONDS = 5.0

_calls: deque[tuple[asyncio.Future[Any], Callable[..., Any], tuple[object, ...]]] = deque()
# The lock on which each idle thread waits. The newest is woken first, so that spare threads can end.
_idle: list[threading.Lock] = []
# Locked while a thread is waking up. Each thread that takes a call wakes the next one, so no call waits for
# another, but a series of quick calls wakes only two threads.
_waking = threading.Lock()


def run_in_thread(function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """Call `function` on a thread. Cancelling the future abandons the call."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    _calls.append((future, function, arguments))
    _wake_a_thread()
    return future


def _wake_a_thread() -> None:
    if not _waking.acquire(False):
        return
    with suppress(IndexError):
        _idle.pop().release()
        return
    try:
        threading.Thread(target=_serve, daemon=True).start()
    except RuntimeError:
        # The host allows no more threads, so the calls wait for an existing one.
        _waking.release()


def _serve() -> None:
    _stop_preempting()
    wake = threading.Lock()
    wake.acquire()
    while True:
        _waking.release()
        while _run_next():
            pass
        _idle.append(wake)
        if not wake.acquire(timeout=IDLE_SECONDS):
            with suppress(ValueError):
                _idle.remove(wake)
                return
            # A caller has just taken this thread from the list, and is about to wake it.
            wake.acquire()


def _stop_preempting() -> None:
    """Under SCHED_BATCH a thread has its usual share of the CPU, but does not preempt another when it wakes.

    Otherwise it often preempts the thread that holds the GIL, only to go back to sleep and wait for it.
    """
    # A sandbox may refuse the call, and a policy that the operator has chosen is kept.
    with suppress(OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _run_next() -> bool:
    try:
        future, function, arguments = _calls.popleft()
    except IndexError:
        return False
    if _calls:
        _wake_a_thread()
    result = error = None
    try:
        result = function(*arguments)
    except BaseException as raised:
        error = raised
    if not (loop := future.get_loop()).is_closed():
        loop.call_soon_threadsafe(_resolve, future, result, error)
    return True


def _resolve(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
