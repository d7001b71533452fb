"""Keeps the children alive, and stops them in order. Signal handlers only wake the one loop that acts."""

import os
import select
import signal
from collections.abc import Callable, Sequence

from ingress import clock, log
from supervisor.child import Child

_STOP = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
_HANDLED = (*_STOP, signal.SIGCHLD, signal.SIGHUP)


class Tree:
    def __init__(self, pulse: Callable[[], None]) -> None:
        self.children: Sequence[Child] = ()
        self.stop_requested = self.reload_requested = False
        self._pulse = pulse
        self._leaving: set[Child] = set()
        self._heard, self._ring = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._ring, warn_on_full_buffer=False)
        for number in _HANDLED:
            signal.signal(number, lambda *_: None)

    def plant(self, children: Sequence[Child]) -> None:
        """Any earlier children have been stopped."""
        self.children = children
        self._leaving.clear()

    def tend_until(self, done: Callable[[], bool], pause: float = 1) -> None:
        self._tend()
        while not done():
            due = [child.start_at - clock.steady() for child in self.children if self._wanted(child)]
            if select.select([self._heard], [], [], max(0, min([pause, *due])))[0]:
                heard = set(os.read(self._heard, 4096))
                self.stop_requested |= not heard.isdisjoint(_STOP)
                self.reload_requested |= signal.SIGHUP in heard
            self._tend()

    def stop(self, children: Sequence[Child], patience: float) -> None:
        """The others are kept alive meanwhile."""
        self._leaving.update(children)
        for child in children:
            child.signal(signal.SIGTERM)
            child.signal(signal.SIGCONT)
        give_up_at = clock.steady() + patience
        self.tend_until(lambda: clock.steady() > give_up_at or not any(child.pid for child in children), 0.2)
        for child in children:
            child.signal(signal.SIGKILL)
        self.tend_until(lambda: not any(child.pid for child in children))

    def _wanted(self, child: Child) -> bool:
        return not child.pid and child not in self._leaving

    def _tend(self) -> None:
        self._pulse()
        for child in self.children:
            if child.pid and (ended := os.waitpid(child.pid, os.WNOHANG))[0]:
                child.reaped()
                if child not in self._leaving:
                    child.seat["restarts"] += 1
                    log.warning("process_died", process=child.name, exit=os.waitstatus_to_exitcode(ended[1]))
            if child.pid and child.seat.hung:
                log.warning("process_hung", process=child.name)
                child.signal(signal.SIGKILL)
                child.seat.beat()
            if self._wanted(child) and clock.steady() >= child.start_at:
                self._start(child)

    def _start(self, child: Child) -> None:
        # Blocked across the fork, or a signal meant for the child would be written to our pipe.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            child.start(self._leave)
            log.info("process_started", process=child.name, pid=child.pid)
        except OSError as error:
            log.failure("fork_failed", error, process=child.name)
            child.reaped()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)

    def _leave(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._heard)
        os.close(self._ring)
        for child in self.children:
            if child.lifeline:
                child.lifeline.close()
        for number in _HANDLED:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
