import re
from contextlib import ExitStack

import pytest

from simulator.line import Simulator
from tests.cable import Cable
from tests.edge import Edge, Host
from tests.postgres import Postgres

# A call to PostgreSQL may take half of this, so only a test that waits for a lease or a timeout shortens it.
LEASE_SECONDS = 60


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def line():
    with Simulator() as line:
        yield line


class Site:
    """A new database, and the machines that use it."""

    def __init__(self, stack, folder, line, postgres):
        self._stack, self._folder, self._line, self._postgres = stack, folder, line, postgres
        self.database, self.machines = postgres.new_database(), []

    def edge(self):
        return self._add(Edge, lease_seconds=0)

    def host(self, lease_seconds=LEASE_SECONDS):
        host = self._add(Host, lease_seconds)
        host.scripted()
        return host

    def _add(self, kind, lease_seconds):
        cable = self._stack.enter_context(Cable(self._postgres.port))
        folder, url = self._folder / str(len(self.machines)), self._postgres.url(self.database, cable.port)
        machine = self._stack.enter_context(kind(folder, self._line, url, lease_seconds))
        machine.cable = cable
        self.machines.append(machine)
        return machine

    def sql(self, query, *values):
        return self._postgres.sql(query, *values, database=self.database)

    def holds(self, text):
        stored = "coalesce(content, '') || coalesce(answer, '')"
        query = f"SELECT 1 FROM duduclaw.events WHERE position(%s IN {stored}) > 0"
        return bool(self.sql(query, text.encode()))

    def status(self, event):
        """The state that the edge has recorded."""
        query = """
            SELECT CASE WHEN finished_at IS NULL THEN record ->> 'status' ELSE 'finished' END
            FROM duduclaw.events WHERE id = %s
        """
        found = self.sql(query, self.machines[0].id_of(event))
        return found and found[0][0]


@pytest.fixture
def site(tmp_path, line, postgres):
    with ExitStack() as stack:
        yield (site := Site(stack, tmp_path, line, postgres))
    for machine in site.machines:
        print(f"== {machine.folder.name}\n{machine.log[-6000:]}")
        assert not re.search(r"[UCR][0-9a-f]{32}", machine.log) and line.secret not in machine.log
        assert not re.search(
            r"Traceback| (job|task|periodic_task|claim|event_step|request|process)_failed ", machine.log
        )
