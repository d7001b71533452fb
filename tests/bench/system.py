"""A system under test, driven from outside: its processes, its folder and the messages that it was sent."""

import asyncio
import contextlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import apsw
import psutil

from tests.bench import Broken, disks, load
from tests.bench.fakes import Fakes

CHECKOUT = Path(__file__).parents[2]
_START_SECONDS = 120
_STOP_SECONDS = 30


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class System:
    """A subclass gives `configure()`, `commands()`, `stored()`, and the `key(number)` that it stores."""

    durable = True

    def __init__(self, scratch, disk, settings):
        self.scratch, self.disk, self.settings = scratch, disk, settings

    @contextlib.asynccontextmanager
    async def running(self, paused=False, prepare=None):
        """Starts afresh, after `prepare()`. On the way out, checks all that the system has sent."""
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.paused, self.port, self.count, self._processes = paused, free_port(), 0, []
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(CHECKOUT),
            **disks.environment(self.disk, self.scratch),
        }
        try:
            async with Fakes() as self.fakes:
                try:
                    self.configure()
                    if prepare:
                        prepare()
                    self._start()
                    await asyncio.to_thread(self._await_health)
                    # Nothing written so far should be flushed at the measurement's expense.
                    os.sync()
                    await self.settle()
                    yield self
                finally:
                    await asyncio.to_thread(self._stop)
            self.fakes.check()
            if paused and self.fakes.answered:
                raise Broken("it answered while paused")
        except Broken as error:
            log = (self.folder / "log").read_text(errors="replace") if self._processes else ""
            error.add_note(f"The end of its log:\n{log[-1500:]}")
            raise
        finally:
            shutil.rmtree(self.folder)

    async def send(self, count, **options):
        """The next `count` messages of the traffic."""
        self.count += count
        return await load.send(self.port, range(self.count - count, self.count), **options)

    async def exchange(self, count, **options):
        """Sends messages, and waits for their answers."""
        burst = await self.send(count, **options)
        await self.fakes.wait(burst.numbers)
        return burst

    def environment_of(self, command):
        return self.environment

    def check_stored(self):
        if self.durable and sorted(self.stored()) != sorted(map(self.key, range(self.count))):
            raise Broken(f"{self.count} events were acknowledged, and are not each stored once")

    def query(self, database, sql, *values):
        """The first column."""
        connection = apsw.Connection(str(self.folder / database), flags=apsw.SQLITE_OPEN_READONLY)
        with contextlib.closing(connection):
            connection.set_busy_timeout(5000)
            return [row[0] for row in connection.execute(sql, values)]

    def tree(self):
        roots = [psutil.Process(process.pid) for process in self._processes]
        return [member for root in roots for member in (root, *root.children(recursive=True))]

    def pss_mb(self):
        return sum(process.memory_full_info().pss for process in self.tree()) / 1e6

    def threads_and_descriptors(self):
        tree = self.tree()
        return sum(each.num_threads() for each in tree), sum(each.num_fds() for each in tree)

    def cpu_seconds(self):
        # Its own time and that of the children it has reaped.
        return sum(sum(process.cpu_times()[:4]) for process in self.tree())

    async def idle_cpu_percent(self, seconds):
        before = self.cpu_seconds()
        await asyncio.sleep(seconds)
        return (self.cpu_seconds() - before) / seconds * 100

    async def settle(self):
        """For a system that reaches its usual state only some time after its start."""

    def start_store(self):
        """For a system whose store is a program that must be running first."""

    def launch(self, argv, environment):
        with (self.folder / "log").open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "process_group": 0}
            process = subprocess.Popen(list(map(str, argv)), cwd=self.folder, env=environment, **options)
        self._processes.append(process)

    def _start(self):
        self.start_store()
        for command in self.commands():
            self.launch([sys.executable, "-m", *command], self.environment_of(command))

    def _await_health(self):
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and all(process.poll() is None for process in self._processes):
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
            with contextlib.suppress(OSError), contextlib.closing(connection):
                connection.request("GET", "/healthz")
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.05)
        raise Broken("it did not start")

    def _stop(self):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
