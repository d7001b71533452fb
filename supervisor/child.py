"""One child of the supervisor, across its lives."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from setproctitle import setproctitle

from ingress import clock, log
from ingress.board import Seat
from ingress.lifeline import Lifeline

_MAX_BACKOFF_SECONDS = 30
# A life this long shows that the child can start, so its death is not part of a crash loop.
_STEADY_SECONDS = 1


class Child:
    def __init__(self, seat: Seat, run: Callable[[], object]) -> None:
        self.seat = seat
        self.name = seat.name
        self.pid = 0
        self.start_at = 0.0
        self.lifeline: Lifeline | None = None
        self._run = run
        self._started_at = 0.0
        self._short_lives = 0

    def start(self, leave_parent: Callable[[], None]) -> None:
        """Fork. `leave_parent` drops, in the child, what belongs to the supervisor."""
        self.lifeline = lifeline = Lifeline()
        self._started_at = clock.steady()
        self.seat.beat()
        if pid := os.fork():
            self.pid = pid
            return
        code = 1
        try:
            # A group of its own: Ctrl-C reaches only the supervisor, and one kill takes its descendants too.
            os.setpgid(0, 0)
            lifeline.attach(os.getpid())
            leave_parent()
            setproctitle(f"duduclaw {self.name}")
            logging.root.handlers = [log.Handler()]
            self._run()
            code = 0
        except SystemExit as leaving:
            code = leaving.code if isinstance(leaving.code, int) else 0
        except BaseException as error:
            log.failure("process_failed", error, process=self.name)
        finally:
            os._exit(code)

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
