from tests.simulator.line.conftest import client, clock, line

__all__ = ["client", "clock", "line"]
