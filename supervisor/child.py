"""One child of the supervisor, across its lives."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from setproctitle import setproctitle

from ingress.platform import clock, log
from ingress.platform.log_format import lines_of
from ingress.platform.process_group import Lifeline
from ingress.platform.registry import Seat

_MAX_BACKOFF_SECONDS = 30
# A life this long shows that the child can start, so its death is not part of a crash loop.
_STEADY_SECONDS = 1


class _ErrorKeeper(logging.Handler):
    """Shows the supervisor the latest error that a child logged, or that a process forked by it did."""

    def __init__(self, seat: Seat) -> None:
        super().__init__(logging.WARNING)
        self._seat = seat

    def emit(self, record: logging.LogRecord) -> None:
        for _, _, fields in lines_of(record):
            if error := fields.get("error"):
                self._seat.last_error = str(error)


class Child:
    def __init__(self, seat: Seat, run: Callable[[], object]) -> None:
        self.seat = seat
        self.name = seat.name
        self.pid = 0
        self.start_at = 0.0
        self.lifeline: Lifeline | None = None
        # Whether it is to be started, and replaced when it dies.
        self.wanted = False
        # Whether this life was ever asked to end. A later reload may want it back too late.
        self.asked_to_end = False
        self.exit_code: int | None = None
        self._run = run
        self._started_at = 0.0
        self._short_lives = 0

    def start(self, leave_parent: Callable[[], None]) -> None:
        """Fork. `leave_parent` drops, in the child, what belongs to the supervisor."""
        self._started_at, self.asked_to_end = clock.steady(), False
        self.lifeline = lifeline = Lifeline()
        self.seat.beat()
        if pid := os.fork():
            self.pid = pid
            return
        code = 1
        try:
            log.start(self._count_dropped)
            log.logger.addHandler(_ErrorKeeper(self.seat))
            logging.root.handlers = [log.Handler()]
            # A group of its own: Ctrl-C reaches only the supervisor, and one kill takes its descendants too.
            os.setpgid(0, 0)
            lifeline.attach(os.getpid())
            leave_parent()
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
        self.seat["log_lines_dropped"] += lines

    @property
    def cause_of_failure(self) -> str:
        """Empty if it has neither logged an error nor ended."""
        if self.seat.last_error or self.exit_code is None:
            return self.seat.last_error
        if self.exit_code >= 0:
            return f"it exited with status {self.exit_code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"it was killed by {names.get(-self.exit_code, f'signal {-self.exit_code}')}"

    def signal(self, number: signal.Signals) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def reaped(self) -> None:
        """Its lease leaves the board, and with that the scheduler settles its events."""
        if self.lifeline:
            self.lifeline.close()
        self.pid, self.lifeline = 0, None
        self.seat.vacate()
        short_life = clock.steady() - self._started_at < _STEADY_SECONDS
        self._short_lives = self._short_lives + 1 if short_life else 0
        wait = min(_MAX_BACKOFF_SECONDS, 0.1 * 2 ** min(self._short_lives, 10)) if short_life else 0
        self.start_at = clock.steady() + wait
