"""One child of the supervisor, which is started again each time that it ends."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from setproctitle import setproctitle

from ingress.platform import clock, log
from ingress.platform.backoff import doubling
from ingress.platform.log_format import lines_of
from ingress.platform.process_group import ProcessGroupGuard
from ingress.platform.registry import ProcessEntry

_MAX_BACKOFF_SECONDS = 30
# A child that has run this long can start, so its exit is not part of a crash loop.
_STEADY_SECONDS = 1


class _ErrorKeeper(logging.Handler):
    """Shows the supervisor the latest error that a child logged, or that a process forked by it did."""

    def __init__(self, entry: ProcessEntry) -> None:
        super().__init__(logging.WARNING)
        self._entry = entry

    def emit(self, record: logging.LogRecord) -> None:
        for _, _, fields in lines_of(record):
            if error := fields.get("error"):
                self._entry.last_error = str(error)


class Child:
    def __init__(self, entry: ProcessEntry, run: Callable[[], object]) -> None:
        self.entry = entry
        self.name = entry.name
        self.pid = 0
        self.start_at = 0.0
        self.group_guard: ProcessGroupGuard | None = None
        # Whether it is to be started, and replaced when it dies.
        self.wanted = False
        # Whether the running process was asked to end. That cannot be undone if a later reload wants it
        # again.
        self.asked_to_end = False
        self.exit_code: int | None = None
        self._run = run
        self._started_at = 0.0
        self._quick_exits = 0

    def start(self, reset_in_child: Callable[[], None]) -> None:
        """Fork. `reset_in_child` drops, in the child, what belongs to the supervisor."""
        self._started_at, self.asked_to_end = clock.steady(), False
        self.group_guard = group_guard = ProcessGroupGuard()
        self.entry.heartbeat()
        if pid := os.fork():
            self.pid = pid
            return
        code = 1
        try:
            log.start(self._count_dropped)
            log.logger.addHandler(_ErrorKeeper(self.entry))
            logging.root.handlers = [log.Handler()]
            # A group of its own: Ctrl-C reaches only the supervisor, and one kill takes its descendants too.
            os.setpgid(0, 0)
            group_guard.attach(os.getpid())
            reset_in_child()
            setproctitle(f"duduclaw {self.name}")
            self._run()
            code = 0
        except SystemExit as leaving:
            code = leaving.code if isinstance(leaving.code, int) else 0
        except BaseException as error:
            log.failure("process_failed", error, process=self.name)
        finally:
            os._exit(code)

    def _count_dropped(self, lines: int) -> None:
        self.entry["log_lines_dropped"] += lines

    @property
    def cause_of_failure(self) -> str:
        """Empty if it has neither logged an error nor ended."""
        if self.entry.last_error or self.exit_code is None:
            return self.entry.last_error
        if self.exit_code >= 0:
            return f"it exited with status {self.exit_code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"it was killed by {names.get(-self.exit_code, f'signal {-self.exit_code}')}"

    def signal(self, number: signal.Signals) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def reaped(self) -> None:
        """Call this after the process has ended.

        Its lease leaves the registry, so the scheduler recovers its events.
        """
        if self.group_guard:
            self.group_guard.close()
        self.pid, self.group_guard = 0, None
        self.entry.unregister()
        quick_exit = clock.steady() - self._started_at < _STEADY_SECONDS
        self._quick_exits = self._quick_exits + 1 if quick_exit else 0
        wait = doubling(self._quick_exits, first=0.1, longest=_MAX_BACKOFF_SECONDS) if quick_exit else 0
        self.start_at = clock.steady() + wait
