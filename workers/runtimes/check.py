"""For `duduclaw doctor`: does this employee's runtime start, and answer a probe? No turn is run."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from attrs import evolve

from ingress.config.employee import Employee, ModelServer
from ingress.config.settings import Settings
from ingress.inbox.outages import Problem
from ingress.platform.home import Home
from workers.runtimes import child, claude, openai_servers, probe, sandbox
from workers.runtimes.base import RuntimeUnavailable

_SECONDS = 10


def problem(home: Home, employee: Employee, channel: probe.Channel | None = None) -> Problem | None:
    """Each of a model's servers is asked alone, because a fallback would hide a dead key."""
    runtime, settings = employee.settings.runtime, Settings(home)
    try:
        if runtime.provider == "command" and employee.sandboxed:
            _try(home, employee, ["true"], [])
        elif runtime.provider == "claude":
            program = claude.program(employee)
            _try(home, employee, [str(program), *runtime.command[1:], "--version"], [program])
    except RuntimeUnavailable as error:
        return Problem(error.cause, str(error))
    if not runtime.fallbacks:
        return probe.problem(employee, settings.secret, channel, _SECONDS)
    for number, server in enumerate(openai_servers.of(employee)):
        if found := probe.problem(_with_only(employee, server), settings.secret, None, _SECONDS):
            return openai_servers.with_server_name(found, number)
    return None


def _with_only(employee: Employee, server: ModelServer) -> Employee:
    own = employee.settings
    runtime = evolve(
        own.runtime, url=server.url, api_key=server.api_key, headers=server.headers, fallbacks=()
    )
    return evolve(
        employee, settings=evolve(own, runtime=runtime, model=evolve(own.model, preferred=server.model))
    )


def _try(home: Home, employee: Employee, argv: Sequence[str], programs: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Use a temporary folder. If root ran this in the real one, it would leave files owned by root there.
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
