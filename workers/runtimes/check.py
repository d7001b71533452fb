"""For `duduclaw doctor`: could this employee's runtime start? No turn is run."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from attrs import evolve

from ingress.config.employee import Employee
from ingress.platform import transport
from ingress.platform.home import Home
from workers.runtimes import child, claude, model, openai_compat, sandbox
from workers.runtimes.base import RuntimeUnavailable
from workers.runtimes.claude_tools import Tools

_SECONDS = 10


def problem(home: Home, employee: Employee) -> str | None:
    runtime = employee.settings.runtime
    try:
        if employee.is_model:
            model.persona(employee)
        if runtime.provider == "command":
            child.find_program(employee, runtime.command[0])
            if employee.sandboxed:
                _try(home, employee, ["true"], [])
        elif runtime.provider == "claude":
            Tools(employee.settings.capabilities)
            program = claude.program(employee)
            _try(home, employee, [str(program), *runtime.command[1:], "--version"], [program])
        elif runtime.provider == "openai_compat":
            openai_compat.require_prices(employee)
        if runtime.url and runtime.provider not in ("echo", "command"):
            _reach(runtime.url)
    except RuntimeUnavailable as error:
        return str(error)
    return None


def _try(home: Home, employee: Employee, argv: Sequence[str], programs: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # A stand-in for the folder: run by root, a real start would leave root's files in the real one.
        (folder := Path(scratch, "employee")).mkdir()
        (folder / "agent.toml").touch()
        with closing(sandbox.Sandbox(home, evolve(employee, folder=folder), Path(scratch))) as box:
            if employee.sandboxed:
                sandbox.refuse_links(employee.folder)
                argv = box.wrap(argv, programs, None)
            try:
                done = subprocess.run(
                    argv,
                    env={"PATH": child.search_path(), "HOME": scratch},
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    errors="replace",
                    pass_fds=[box.status_fd],
                    timeout=_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise RuntimeUnavailable(f"the program cannot start: {type(error).__name__}") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2][:200] or f"exit status {done.returncode}"
        raise RuntimeUnavailable(
            f"the {'sandbox' if employee.sandboxed else 'program'} cannot start: {cause}"
        )


def _reach(url: str) -> None:
    """Any response will do, to a request that asks for nothing."""
    try:
        with suppress(transport.Interrupted):
            transport.send("OPTIONS", url, {}, None, _SECONDS).close()
    except transport.NotSent as error:
        raise RuntimeUnavailable(f"cannot connect to url: {error}") from None
