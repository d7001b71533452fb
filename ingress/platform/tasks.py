"""Background tasks that are not garbage-collected while they run, and whose errors are logged."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from ingress.platform import log

T = TypeVar("T")

_tasks: set[asyncio.Task[Any]] = set()


def spawn(coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.get_running_loop().create_task(coroutine)
    _tasks.add(task)
    task.add_done_callback(_finished)
    return task


def stop_event() -> asyncio.Event:
    """An event that is set when the supervisor asks this process to stop."""
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    return stopped


def _finished(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.failure("task_failed", error)
