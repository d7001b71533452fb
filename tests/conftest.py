import gc
import importlib
import pkgutil
import re

import pytest
from hypothesis import HealthCheck, settings

from tests.judge import assert_sdk_accepts
from tests.programs import closing_lines
from tests.service import ROOT, Service

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def import_all_source():
    """Hypothesis draws on the constants of imported modules, so earlier tests would change its inputs."""
    for package in ("cli", "simulator", "supervisor", "gateway", "workers", "ingress"):
        for found in pkgutil.walk_packages([str(ROOT / package)], f"{package}."):
            if found.name != "cli.__main__":
                importlib.import_module(found.name)


def pytest_collection_finish(session):
    if any(hasattr(item.module, "given") for item in session.items):
        import_all_source()
    # A garbage collection over all the imported modules would stall the servers that run in this process.
    gc.freeze()


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    for line in closing_lines(terminalreporter.stats.get("skipped", [])):
        terminalreporter.write_line(line, yellow=True)


@pytest.fixture
def service(tmp_path):
    """Configured with an echo employee, and not yet started. Every test that uses it is judged at its end."""
    with Service(tmp_path) as service:
        yield service
        print(service.log[-8000:])
    assert_sdk_accepts(service.line.calls)
    log = service.log
    assert not re.search(r"[UCR][0-9a-f]{32}", log)
    assert service.line.secret not in log and service.line.token not in log
    assert not re.search(r"Traceback| (job|task|periodic_task|claim|snapshot|request)_failed ", log)


@pytest.fixture
def line(service):
    return service.line


@pytest.fixture
def user(line):
    return line.user()
