"""Keeps the children alive, and stops them in order. Signal handlers only wake the one loop that acts."""

import os
import select
import signal
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from ingress.platform import clock, log
from ingress.platform.errors import Refused
from ingress.platform.registry import ProcessRegistry
from supervisor.child import Child

_STOP = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
_HANDLED = (*_STOP, signal.SIGCHLD, signal.SIGHUP)
# At start-up, the limits on how long a child may take to become ready, and on how often it may fail.
_START_SECONDS = 30
_START_FAILURES = 5
# SIGKILL does not end a process that is stuck in the kernel, as on a disk that does not answer.
_KILL_SECONDS = 10


class Tree:
    def __init__(self, tick: Callable[[], None]) -> None:
        self.children: Sequence[Child] = ()
        self.stop_requested = self.reload_requested = False
        self._tick = tick
        self._registry: ProcessRegistry
        self._signal_reader, self._signal_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._signal_writer, warn_on_full_buffer=False)
        for number in _HANDLED:
            signal.signal(number, lambda *_: None)

    def set_children(self, registry: ProcessRegistry, children: Sequence[Child]) -> None:
        """`children` are all that may ever be wanted. Any earlier children have been stopped."""
        self._registry, self.children = registry, children

    def keep(self, names: Collection[str]) -> bool:
        """Run these children, and let the others finish their work and exit. True if that is a change."""
        changed = False
        for child in self.children:
            wanted = child.name in names
            changed |= wanted != child.wanted
            child.wanted = wanted
            child.asked_to_end |= not wanted
            child.entry["retiring"] = not wanted
            self._registry.set_in_use(child.entry, wanted or bool(child.pid))
        return changed

    def wait_until_ready(self) -> None:
        """Returns early if a stop is requested. Raises Refused if a child cannot start."""
        give_up_at = clock.steady() + _START_SECONDS

        def not_ready() -> list[Child]:
            return [child for child in self.children if child.wanted and not child.entry.alive]

        def failed() -> list[Child]:
            late = clock.steady() > give_up_at
            return [child for child in not_ready() if late or child.entry["restarts"] >= _START_FAILURES]

        self.supervise_until(lambda: self.stop_requested or not not_ready() or bool(failed()), pause=0.01)
        if children := failed():
            child = children[0]
            cause = child.cause_of_failure
            if clock.steady() > give_up_at:
                cause = f"not ready after {_START_SECONDS} s" + (f"; {cause}" if cause else "")
            raise Refused(f"the {child.name} process cannot start: {cause}")

    def supervise_until(self, done: Callable[[], bool], pause: float = 1) -> None:
        self._check_children()
        while not done():
            due = [
                child.start_at - clock.steady() for child in self.children if child.wanted and not child.pid
            ]
            if select.select([self._signal_reader], [], [], max(0, min([pause, *due])))[0]:
                received = set(os.read(self._signal_reader, 4096))
                self.stop_requested |= not received.isdisjoint(_STOP)
                self.reload_requested |= signal.SIGHUP in received
            self._check_children()

    def stop(self, children: Sequence[Child], timeout: float) -> None:
        """Stop these children, and kill them after `timeout`.

        The other children are still supervised meanwhile.
        """
        for child in children:
            child.wanted, child.asked_to_end = False, True
            child.signal(signal.SIGTERM)
            child.signal(signal.SIGCONT)
        self._wait_for_exit(children, timeout)
        for child in children:
            child.signal(signal.SIGKILL)
        self._wait_for_exit(children, _KILL_SECONDS)
        if stuck := [child.name for child in children if child.pid]:
            raise Refused(f"SIGKILL did not end {', '.join(stuck)}: check whether the disk answers")

    def _wait_for_exit(self, children: Sequence[Child], seconds: float) -> None:
        give_up_at = clock.steady() + seconds
        self.supervise_until(
            lambda: clock.steady() > give_up_at or not any(child.pid for child in children), 0.2
        )

    def _check_children(self) -> None:
        self._tick()
        ended = _collect_ended()
        for child in self.children:
            if child.pid in ended:
                self._reap(child, ended[child.pid])
            if child.pid and child.entry.hung:
                log.warning("process_hung", process=child.name)
                child.signal(signal.SIGKILL)
                child.entry.heartbeat()
            if child.wanted and not child.pid and clock.steady() >= child.start_at:
                self._start(child)

    def _reap(self, child: Child, exit_code: int) -> None:
        child.reaped()
        child.exit_code = exit_code
        if child.entry.retiring:
            self._registry.set_in_use(child.entry, False)
        if child.entry.retiring and not exit_code:
            log.info("process_retired", process=child.name)
        elif (child.wanted or child.entry.retiring) and (exit_code or not child.asked_to_end):
            child.entry["restarts"] += 1
            log.warning("process_died", process=child.name, exit=exit_code)

    def _start(self, child: Child) -> None:
        # Signals are blocked during the fork. Otherwise one that is meant for the child would be written to
        # our pipe.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            child.start(self._reset_in_child)
            log.info("process_started", process=child.name, pid=child.pid)
        except OSError as error:
            log.failure("fork_failed", error, process=child.name)
            child.entry.last_error = log.describe(error)
            child.entry["restarts"] += 1
            child.reaped()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)

    def _reset_in_child(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._signal_reader)
        os.close(self._signal_writer)
        for child in self.children:
            if child.group_guard:
                child.group_guard.close()
        for number in _HANDLED:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)


def _collect_ended() -> dict[int, int]:
    """Exit codes by process id. As PID 1 we inherit every orphan, which would otherwise stay a zombie."""
    ended = {}
    with suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    return ended
