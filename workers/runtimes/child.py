"""A turn's child process: what it inherits, how we talk to it, and how it is ended."""

import os
import selectors
import shutil
import subprocess
import sysconfig
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ingress.config.employee import Employee
from ingress.platform.process_group import ProcessGroupGuard
from workers.runtimes import turn_socket
from workers.runtimes.base import RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.sandbox import Sandbox, is_offline

_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
_SCRIPTS = sysconfig.get_path("scripts")
_CHUNK = 1 << 16


def search_path() -> str:
    # Our folder comes last, so that it adds `duduclaw` without replacing the operator's `python3`.
    return os.pathsep.join([os.environ.get("PATH") or os.defpath, _SCRIPTS])


def find_program(employee: Employee, name: str) -> Path:
    """A name with a slash is relative to the employee's folder; any other is looked up on PATH."""
    found = shutil.which(employee.folder / name if "/" in name else name, path=search_path())
    if not found:
        raise RuntimeUnavailable(f"no such program, or not executable: {Path(name).name}")
    return Path(found).absolute()


class Child:
    """One thread serves the pipes and the run's socket, while it iterates over `output`."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        group_guard: ProcessGroupGuard,
        listener: turn_socket.Listener,
        sandbox: Sandbox | None,
    ) -> None:
        assert process.stdin and process.stdout
        self.kill = group_guard.close
        self._process, self._listener, self._sandbox = process, listener, sandbox
        self._stdin, self._stdout = process.stdin, process.stdout.fileno()
        self._selector = selectors.PollSelector()
        self._unsent = bytearray()
        self._last = False
        os.set_blocking(self._stdin.fileno(), False)
        os.set_blocking(self._stdout, False)

    def send(self, data: bytes, *, last: bool = False) -> None:
        """Queue input.

        It is written as the child reads it, so a child that writes first cannot cause a deadlock.
        """
        if self._stdin.closed:
            return
        self._unsent += data
        self._last = last
        if self._stdin not in self._selector.get_map():
            self._selector.register(self._stdin, selectors.EVENT_WRITE)

    def output(self) -> Iterator[bytes]:
        """What the child prints, until it exits. Raises unless its status is 0."""
        exited = _watch_exit(self._process.pid)
        try:
            for source in (self._stdout, self._listener.socket, exited):
                self._selector.register(source, selectors.EVENT_READ)
            # Wait for the exit and not for the end of the pipe, which a background process may keep open.
            while exited not in (ready := self._wait()):
                if self._stdin in ready:
                    self._write()
                if self._listener.socket in ready:
                    self._listener.accept()
                if self._stdout in ready:
                    if chunk := os.read(self._stdout, _CHUNK):
                        yield chunk
                    else:
                        self._selector.unregister(self._stdout)
        finally:
            os.close(exited)
        self.kill()
        with suppress(BlockingIOError):
            while chunk := os.read(self._stdout, _CHUNK):
                yield chunk
        if status := self._process.wait():
            if self._sandbox:
                self._sandbox.explain(status)
            raise TurnFailed(f"exit status {status}" if status > 0 else f"killed by signal {-status}")

    def _wait(self) -> list[object]:
        return [key.fileobj for key, _ in self._selector.select()]

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BrokenPipeError:
            self._unsent.clear()
        if not self._unsent:
            self._selector.unregister(self._stdin)
            if self._last:
                self._stdin.close()


def _watch_exit(pid: int) -> int:
    """A descriptor that becomes readable when the child exits. The child is left for Popen to reap.

    `os.pidfd_open` would need no thread, but portable builds of Python, such as conda's, lack it.
    """
    readable, writable = os.pipe()

    def wait() -> None:
        # If the turn was cancelled, Popen may have reaped the child already.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        os.close(writable)

    try:
        threading.Thread(target=wait, daemon=True).start()
    except RuntimeError:
        os.close(readable)
        os.close(writable)
        raise
    return readable


@contextmanager
def start(
    turn: Turn,
    workspace: Path,
    argv: Sequence[str],
    *,
    variables: Mapping[str, str] = {},
    programs: Sequence[Path] = (),
    pass_fds: Sequence[int] = (),
) -> Iterator[Child]:
    """Run `argv` in the employee's folder. On leaving, nothing of its process group is alive.

    `programs` are what a sandbox must show beyond the system's own files.
    """
    address = workspace / "turn.sock"
    environment = {**_environment(turn), turn_socket.VARIABLE: str(address), **variables}
    with ExitStack() as stack:
        sandbox = None
        try:
            listener = stack.enter_context(closing(turn_socket.Listener(address, turn.controls)))
            if turn.employee.sandboxed:
                sandbox = stack.enter_context(closing(Sandbox(turn.home, turn.employee, workspace)))
                argv = sandbox.wrap(argv, programs, turn.attachments_folder)
                pass_fds = (*pass_fds, sandbox.status_fd)
            group_guard = stack.enter_context(closing(ProcessGroupGuard()))
            process = subprocess.Popen(
                argv,
                bufsize=0,
                cwd=turn.employee.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # The program's errors may quote the message, which must never be logged.
                stderr=subprocess.DEVNULL,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except OSError as error:
            raise RuntimeUnavailable(f"the program cannot start: {error.strerror}") from None
        stack.enter_context(process)
        # Registered a second time, so that the group is killed before Popen waits for the process.
        stack.callback(group_guard.close)
        # No input is written before this line. If the worker dies earlier, the orphaned child never sees the
        # message.
        group_guard.attach(process.pid)
        turn.controls.on_cancel(group_guard.close)
        if sandbox:
            sandbox.watch(group_guard.close)
        yield Child(process, group_guard, listener, sandbox)


def _environment(turn: Turn) -> dict[str, str]:
    # A proxy's address may hold a password, so a sandbox without a network is not told it.
    names = _INHERITED if is_offline(turn.employee) else _INHERITED + _NETWORK
    return {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in names if name in os.environ},
        "PATH": search_path(),
        "DUDUCLAW_HOME": str(turn.home.root),
        "DUDUCLAW_AGENT_ID": turn.employee.id,
        "DUDUCLAW_TURN_ID": turn.run_id,
        "DUDUCLAW_SESSION_ID": turn.chat,
    }
