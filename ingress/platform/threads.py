"""Runs blocking calls for an event loop.

The standard executor costs several times as much for each call, and joins its threads at exit,
where a turn that is stuck must be left behind.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_calls: deque[tuple[asyncio.Future[Any], Callable[..., Any], tuple[object, ...]]] = deque()
_idle: list[threading.Lock] = []
# Held while a thread is on its way. Each that takes a call wakes the next, so no call waits for
# another, and yet a run of quick ones wakes two threads and not one apiece.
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
    if _idle:
        _idle.pop().release()
        return
    try:
        threading.Thread(target=_serve, daemon=True).start()
    except RuntimeError:
        # The host allows no more threads, so the calls wait for one of those that there are.
        _waking.release()


def _serve() -> None:
    wake = threading.Lock()
    while wake.acquire():
        _waking.release()
        while _run_next():
            pass
        _idle.append(wake)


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
