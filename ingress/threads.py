"""Runs blocking calls for an event loop.

The standard executor costs several times as much for each call, and joins its threads at exit,
where a turn that is stuck must be left behind.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class _Thread:
    def __init__(self) -> None:
        self.call: tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]] | None = None
        self.start = threading.Lock()
        self.start.acquire()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while self.start.acquire():
            self._run()

    def _run(self) -> None:
        assert self.call
        (future, function, arguments), self.call = self.call, None
        result = error = None
        try:
            result = function(*arguments)
        except BaseException as raised:
            error = raised
        _idle.append(self)
        # The loop is closed if the process is on its way out.
        with suppress(RuntimeError):
            future.get_loop().call_soon_threadsafe(_resolve, future, result, error)


_idle: list[_Thread] = []


def aside(function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """Call `function` on a thread. Cancelling the future abandons the call."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    thread = _idle.pop() if _idle else _Thread()
    thread.call = (future, function, arguments)
    thread.start.release()
    return future


def _resolve(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
