"""Makes sure that a process group is killed when this process ends, however it ends."""

import fcntl
import os
import signal


class ProcessGroupGuard:
    """A pipe whose closing makes the kernel SIGKILL a process group.

    PR_SET_PDEATHSIG would reach only the direct child, and needs code between fork and exec.
    """

    def __init__(self) -> None:
        self._ends: tuple[int, ...] = os.pipe()

    def attach(self, group: int) -> None:
        # Both ends are set up, because closing either one sends the signal through the other.
        for end in self._ends:
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        """Kills the group, unless another process holds the pipe too: a forked child closes its copies."""
        ends, self._ends = self._ends, ()
        for end in ends:
            os.close(end)
