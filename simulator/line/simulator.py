"""The running simulator: it listens, records every call, and fails on request."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import Self, TypeVar

import orjson
from attrs import define

from simulator.line.endpoints import ROUTES, Endpoints
from simulator.line.records import Answer, Call, Fault, answer
from simulator.line.server import Server

_T = TypeVar("_T")
_RECHECK_SECONDS = 0.02


@define
class _Planned:
    fault: Fault
    times: int | None


class Simulator(Endpoints):
    """Listens at `url` for the length of a `with` block."""

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        super().__init__(now)
        self.calls: list[Call] = []
        self._faults: dict[str, list[_Planned]] = {}
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        self._server = Server(self._respond)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._server.stop()

    def fail(self, endpoint: str, fault: Fault, times: int | None = 1) -> None:
        """Make the endpoint's next calls fail, after any faults that are already planned.

        With `times=None`, they fail until `heal` is called.
        """
        if endpoint not in ROUTES:
            raise ValueError(f"unknown endpoint {endpoint!r}: choose from {', '.join(ROUTES)}")
        with self._changed:
            self._faults.setdefault(endpoint, []).append(_Planned(fault, times))

    def heal(self) -> None:
        with self._changed:
            self._faults.clear()

    def wait(self, predicate: Callable[[], _T | None], timeout: float = 20) -> _T:
        """Wait until the predicate returns a true value, and return that value."""
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            if time.monotonic() > deadline:
                latest = [(call.endpoint, call.status) for call in self.calls[-10:]]
                raise TimeoutError(f"still false after {timeout} s; the latest calls: {latest}")
            with self._changed:
                self._changed.wait(_RECHECK_SECONDS)
        return value

    def _respond(self, method: str, path: str, headers: Mapping[str, str], raw: bytes) -> Answer | None:
        routes = (name for name, route in ROUTES.items() if re.fullmatch(route, f"{method} {path}"))
        call = Call(next(routes, "unknown"), path, headers, None, raw)
        with contextlib.suppress(orjson.JSONDecodeError):
            call.body = orjson.loads(raw)
        fault = self._next_fault(call.endpoint)
        # A slow call is added to `calls` before it waits. Any other call is added under the same lock as its
        # status and its effect, so a test never sees it half done.
        if fault.delay or fault.hold or call.endpoint == "test_webhook":
            self._record(call)
            return self._execute_slowly(call, fault)
        with self._changed:
            result = self._execute(call, fault)
            self._record(call)
        return result

    def _execute_slowly(self, call: Call, fault: Fault) -> Answer | None:
        self._stopped.wait(fault.delay)
        while fault.hold and not fault.hold.wait(_RECHECK_SECONDS) and not self._stopped.is_set():
            pass
        if self._stopped.is_set():
            return None
        # The lock is not held during a webhook test, because the webhook may call the API before it answers.
        with contextlib.nullcontext() if call.endpoint == "test_webhook" else self._changed:
            result = self._execute(call, fault)
        with self._changed:
            self._changed.notify_all()
        return result

    def _execute(self, call: Call, fault: Fault) -> Answer | None:
        if fault.drop == "before":
            return None
        result = answer(fault.status, {"message": fault.message}) if fault.status else self._act(call)
        call.status = result.status
        if fault.drop == "after":
            return None
        return result._replace(
            headers={"x-line-request-id": call.request_id, **result.headers, **fault.headers}
        )

    def _record(self, call: Call) -> None:
        with self._changed:
            self.calls.append(call)
            self._changed.notify_all()

    def _next_fault(self, endpoint: str) -> Fault:
        with self._changed:
            for planned in self._faults.get(endpoint, ()):
                if planned.times is None:
                    return planned.fault
                if planned.times > 0:
                    planned.times -= 1
                    return planned.fault
        return Fault()
