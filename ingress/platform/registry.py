"""What the processes of one service show each other, in memory that they inherit from the supervisor.

It backs no file, so it works on a full disk and cannot be stale after a restart.
"""

import asyncio
import bisect
import mmap
import os
import secrets
import weakref
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from ingress.platform import clock

Work = Literal["snapshots", "ordinary", "decision"]

# A process that has not beaten for this long is hung. Well inside a lease, so it is dead before it is stale.
HUNG_SECONDS = 20
_FAILING_SECONDS = 15
_LATELY_SECONDS = 0.015

ACK_OUTCOMES = ("accepted", "duplicate", "bad_request", "bad_signature", "too_large", "not_accepted")
ACK_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, float("inf"))
_COUNTERS = (
    *("pid", "lease", "beat_at", "failing", "failed_at", "restarts", "ack_seconds"),
    *(f"{source}:{outcome}" for source in ("webhook", "relay") for outcome in ACK_OUTCOMES),
    *(f"ack_within:{bucket}" for bucket in ACK_BUCKETS),
    "relay_connected",
    "has_room",
    "in_use",
    "retiring",
    "running_turns",
    "log_lines_dropped",
    "quick_at",
    "stalled_until",
    "settings_problem",
)
_ERROR_BYTES = 512
_COLUMNS = {name: column for column, name in enumerate(_COUNTERS)}


class Seat:
    """One process's numbers, and the bell that wakes it. None needs a lock."""

    def __init__(self, name: str, cells: "memoryview[float]", error: memoryview) -> None:
        self.name = name
        self._cells = cells
        self._error = error
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._heard: asyncio.Event | None = None
        weakref.finalize(self, os.close, self._bell)

    def __getitem__(self, counter: str) -> float:
        return self._cells[_COLUMNS[counter]]

    def __setitem__(self, counter: str, value: float) -> None:
        self._cells[_COLUMNS[counter]] = value

    def take(self) -> None:
        """Sit down, with a lease id of this life's own: a PID would come round again."""
        self["pid"], self["lease"], self["failing"] = os.getpid(), secrets.randbits(52) + 1, 0
        self["stalled_until"] = 0
        self.beat()

    def vacate(self) -> None:
        self["pid"] = self["lease"] = self["has_room"] = self["running_turns"] = 0

    def beat(self) -> None:
        self["beat_at"] = clock.steady()

    def ring(self) -> None:
        self["has_room"] = False
        os.eventfd_write(self._bell, 1)

    async def rung(self) -> None:
        """For the seat's own process."""
        if self._heard is None:
            self._heard = asyncio.Event()
            asyncio.get_running_loop().add_reader(self._bell, self._hear, self._heard)
        await self._heard.wait()
        self._heard.clear()

    def _hear(self, heard: asyncio.Event) -> None:
        os.eventfd_read(self._bell)
        heard.set()

    def time_ack(self, seconds: float) -> None:
        self["ack_seconds"] += seconds
        self._cells[_COLUMNS["ack_within:0.001"] + bisect.bisect_left(ACK_BUCKETS, seconds)] += 1

    @property
    def lease(self) -> int:
        return int(self["lease"])

    @property
    def retiring(self) -> bool:
        """Whether a reload has asked the process to finish what it has, take nothing new, and exit."""
        return bool(self["retiring"])

    @property
    def last_error(self) -> str:
        """The latest error that the process logged, for the supervisor to name if it cannot start."""
        return bytes(self._error).rstrip(b"\0").decode(errors="replace")

    @last_error.setter
    def last_error(self, error: str) -> None:
        self._error[:] = error.encode(errors="replace")[:_ERROR_BYTES].ljust(_ERROR_BYTES, b"\0")

    @property
    def hung(self) -> bool:
        return clock.steady() - self["beat_at"] > HUNG_SECONDS

    @property
    def alive(self) -> bool:
        return bool(self.lease) and not self.hung

    @property
    def failing(self) -> bool:
        """Whether its latest write failed, and recently."""
        return bool(self["failing"]) and self.failed_lately

    @failing.setter
    def failing(self, failed: bool) -> None:
        self["failing"] = failed
        if failed:
            self["failed_at"] = clock.steady()

    def note_stall(self, retry_seconds: float = 0) -> None:
        """Its own work has failed, and will be tried again after that long."""
        until = clock.steady() + retry_seconds + _FAILING_SECONDS
        self["stalled_until"] = max(self["stalled_until"], until)

    @property
    def stalled(self) -> bool:
        return clock.steady() < self["stalled_until"]

    @property
    def failed_lately(self) -> bool:
        return self["failed_at"] > 0 and clock.steady() - self["failed_at"] < _FAILING_SECONDS


class Board:
    """Shared memory cannot grow after a fork, so there is a seat for every process that a reload may add."""

    def __init__(self, names: Sequence[str]) -> None:
        width = len(_COUNTERS)
        cells = memoryview(mmap.mmap(-1, 8 * width * len(names))).cast("d")
        errors = memoryview(mmap.mmap(-1, _ERROR_BYTES * len(names)))
        self.all_seats = {
            name: Seat(
                name,
                cells[row * width : (row + 1) * width],
                errors[row * _ERROR_BYTES : (row + 1) * _ERROR_BYTES],
            )
            for row, name in enumerate(names)
        }
        # Counts the changes of which seats are in use, so that each process knows when its lists are old.
        self._version = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._seen_version = -1
        self._seats: dict[str, Seat] = {}
        self._takers: dict[Work, list[Seat]] = {}
        for seat in self.all_seats.values():
            self.set_in_use(seat, True)

    @property
    def seats(self) -> dict[str, Seat]:
        """Those of the processes that the service has now, retiring ones included."""
        self._refresh()
        return self._seats

    def set_in_use(self, seat: Seat, in_use: bool) -> None:
        """For the supervisor alone."""
        if seat["in_use"] != in_use:
            seat["in_use"] = in_use
            self._version[0] += 1

    def total(self, counter: str) -> float:
        """Retired processes count too, so that a total never falls."""
        return sum(seat[counter] for seat in self.all_seats.values())

    def _refresh(self) -> None:
        if (version := self._version[0]) == self._seen_version:
            return
        seats = {name: seat for name, seat in self.all_seats.items() if seat["in_use"]}
        workers = [seat for name, seat in seats.items() if name.startswith("worker")]
        decision, scheduler = ([seats[name]] if name in seats else [] for name in ("decision", "scheduler"))
        # A worker takes snapshots in the commit of its claim, which spares the event one.
        self._takers = {"ordinary": workers, "decision": decision, "snapshots": workers + scheduler}
        self._seats, self._seen_version = seats, version

    def wake(self, work: Work) -> None:
        """Ring the first that has room for this work: always the same few, whose caches are warm.

        A ring that is lost costs a moment, since the scheduler looks for work too.
        """
        self._refresh()
        for seat in self._takers[work]:
            if seat["has_room"]:
                seat.ring()
                return

    def quick_before(self, seat: Seat) -> int:
        """How many of the workers ahead of this one have just run a very quick turn."""
        self._refresh()
        workers, lately = self._takers["ordinary"], clock.steady() - _LATELY_SECONDS
        return sum(
            other["quick_at"] > lately for other in takewhile(lambda other: other is not seat, workers)
        )

    @property
    def leases(self) -> set[int]:
        """Those of the living. Any other lease in the inbox is a dead process's."""
        return {seat.lease for seat in self.seats.values()}
