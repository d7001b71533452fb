from types import SimpleNamespace

import pytest

from ingress.line.api import Client
from simulator.line import Simulator


@pytest.fixture
def clock():
    return SimpleNamespace(now=1_800_000_000.0)


@pytest.fixture
def line(clock):
    with Simulator(now=lambda: clock.now) as simulator:
        yield simulator


@pytest.fixture
def client(line):
    return Client(line.url, line.url, line.token)
