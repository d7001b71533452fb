"""The state that the processes of one service share, in memory that they inherit from the supervisor.

No file is involved, so it works on a full disk and cannot be out of date after a restart.
"""

import asyncio
import bisect
import mmap
import os
import secrets
import weakref
from collections.abc import Sequence
from typing import Literal

from ingress.platform import clock

WorkKind = Literal["snapshots", "ordinary", "decision", "edge"]

# A process with no heartbeat for this long is hung. It is killed well before its leases expire.
HUNG_SECONDS = 20
_FAILING_SECONDS = 15

ACK_OUTCOMES = ("accepted", "duplicate", "bad_request", "bad_signature", "too_large", "not_accepted")
ACK_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, float("inf"))
_COUNTERS = (
    *("pid", "lease", "heartbeat_at", "failing", "failed_at", "restarts", "ack_seconds"),
    *(f"{source}:{outcome}" for source in ("webhook", "relay") for outcome in ACK_OUTCOMES),
    *(f"ack_within:{bucket}" for bucket in ACK_BUCKETS),
    "relay_connected",
    "edge_connected",
    "has_room",
    "in_use",
    "retiring",
    "running_turns",
    "log_lines_dropped",
    "stalled_until",
    "settings_problem",
    # How many runtimes are down, and how many of those for long enough to be reported.
    "runtimes_held",
    "runtimes_down",
    "token_rejected",
)
_ERROR_BYTES = 512
_COLUMNS = {name: column for column, name in enumerate(_COUNTERS)}


class ProcessEntry:
    """One process's counters, and the eventfd that wakes it. None of them needs a lock."""

    def __init__(self, name: str, cells: "memoryview[float]", error: memoryview) -> None:
        self.name = name
        self._cells = cells
        self._error = error
        self._wakeup_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._notified: asyncio.Event | None = None
        weakref.finalize(self, os.close, self._wakeup_fd)

    def __getitem__(self, counter: str) -> float:
        return self._cells[_COLUMNS[counter]]

    def __setitem__(self, counter: str, value: float) -> None:
        self._cells[_COLUMNS[counter]] = value

    def register(self) -> None:
        """Register this process under a new random lease id. A PID would not do, since PIDs are reused."""
        self["pid"], self["lease"], self["failing"] = os.getpid(), secrets.randbits(52) + 1, 0
        self["stalled_until"] = 0
        self.heartbeat()

    def unregister(self) -> None:
        self["pid"] = self["lease"] = self["has_room"] = self["running_turns"] = 0

    def heartbeat(self) -> None:
        self["heartbeat_at"] = clock.steady()

    def notify(self) -> None:
        self["has_room"] = False
        os.eventfd_write(self._wakeup_fd, 1)

    async def wait_for_notification(self) -> None:
        """Only the process that this entry describes may call it."""
        if self._notified is None:
            self._notified = asyncio.Event()
            asyncio.get_running_loop().add_reader(self._wakeup_fd, self._on_notification, self._notified)
        await self._notified.wait()
        self._notified.clear()

    def _on_notification(self, notified: asyncio.Event) -> None:
        os.eventfd_read(self._wakeup_fd)
        notified.set()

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
        return clock.steady() - self["heartbeat_at"] > HUNG_SECONDS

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


class ProcessRegistry:
    """Has an entry for every process that a reload may add, because shared memory cannot grow
    after a fork.
    """

    def __init__(self, names: Sequence[str]) -> None:
        width = len(_COUNTERS)
        cells = memoryview(mmap.mmap(-1, 8 * width * len(names))).cast("d")
        errors = memoryview(mmap.mmap(-1, _ERROR_BYTES * len(names)))
        self.all_entries = {
            name: ProcessEntry(
                name,
                cells[row * width : (row + 1) * width],
                errors[row * _ERROR_BYTES : (row + 1) * _ERROR_BYTES],
            )
            for row, name in enumerate(names)
        }
        # Counts the changes of which entries are in use, so that each process knows when its lists are old.
        self._version = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._seen_version = -1
        self._in_use: dict[str, ProcessEntry] = {}
        self._entries_for: dict[WorkKind, list[ProcessEntry]] = {}
        for entry in self.all_entries.values():
            self.set_in_use(entry, True)

    @property
    def entries(self) -> dict[str, ProcessEntry]:
        """The entries of the processes that the service has now, including retiring ones."""
        self._refresh()
        return self._in_use

    def set_in_use(self, entry: ProcessEntry, in_use: bool) -> None:
        """Only the supervisor may call this."""
        if entry["in_use"] != in_use:
            entry["in_use"] = in_use
            self._version[0] += 1

    def total(self, counter: str) -> float:
        """Retired processes count too, so that a total never falls."""
        return sum(entry[counter] for entry in self.all_entries.values())

    def _refresh(self) -> None:
        if (version := self._version[0]) == self._seen_version:
            return
        entries = {name: entry for name, entry in self.all_entries.items() if entry["in_use"]}
        workers = [entry for name, entry in entries.items() if name.startswith("worker")]
        decision, scheduler = (
            [entries[name]] if name in entries else [] for name in ("decision", "scheduler")
        )
        # Workers come first, because a worker takes snapshots in the commit of its claim, which saves a
        # commit.
        self._entries_for = {"ordinary": workers, "decision": decision, "snapshots": workers + scheduler}
        self._entries_for["edge"] = [entries["edge"]] if "edge" in entries else []
        self._in_use, self._seen_version = entries, version

    def wake(self, work: WorkKind) -> None:
        """Notify the first process with room for this work. Using the same few keeps their caches warm.

        A lost notification causes only a short delay, since the scheduler looks for work too.
        """
        self._refresh()
        for entry in self._entries_for[work]:
            if entry["has_room"]:
                entry.notify()
                return

    @property
    def leases(self) -> set[int]:
        """The leases of running processes. Any other lease in the inbox is a dead process's."""
        return {entry.lease for entry in self.entries.values()}
