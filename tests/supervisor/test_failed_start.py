"""A service whose child cannot start exits and says why."""

import subprocess
import sys

import pytest

from tests.service import wait_for

# Runs the service with a fault in the named child, at the moment when it would become ready.
LAUNCH = """
import errno, os, sys, time
from ingress.platform.registry import ProcessEntry
name, fault, register = sys.argv.pop(1), sys.argv.pop(1), ProcessEntry.register
def register_or_fail(entry):
    exec(fault) if entry.name == name else register(entry)
    os.write(2, b"registered\\n")
ProcessEntry.register = register_or_fail
import tests.launch
"""
NO_FILES = "raise OSError(errno.EMFILE, 'too many')"


@pytest.mark.parametrize(
    ("child", "fault", "cause"),
    [
        ("worker-2", NO_FILES, "Too many open files"),
        ("webhook", NO_FILES, "Too many open files"),
        ("scheduler", "os.kill(os.getpid(), 9)", "SIGKILL"),
        ("decision", "time.sleep(600)", "not ready after"),
    ],
)
def test_the_service_exits_with_the_cause(service, child, fault, cause):
    with (output := service.folder / "output").open("w") as file:
        service.process = subprocess.Popen(
            [sys.executable, "-c", LAUNCH, child, fault, "run"],
            env=service.environment,
            cwd=service.folder,
            stderr=file,
        )
    # These two never exit: one sleeps, and in the other gunicorn keeps replacing its worker.
    if child in ("webhook", "decision"):
        # The time for starting is skipped only once the five other children are ready.
        wait_for(lambda: output.read_text().count("registered") == 5)
        wait_for(lambda: fault != NO_FILES or "exited with code" in output.read_text())
        service.skip_steady(31)
    service.process.wait(60)
    last = output.read_text().splitlines()[-1]
    assert service.process.returncode == 1
    assert last.startswith(f"Error: the {child} process cannot start") and cause in last
