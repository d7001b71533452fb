"""For systems that keep their events in PostgreSQL. Each run gets a new server with the same settings."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.bench import Broken, disks
from tests.postgres import Postgres


class WithPostgres:
    """Mixed into a System."""

    @contextlib.asynccontextmanager
    async def running(self, **options):
        # The server may run as another user, who cannot enter the benchmark's own folder. /tmp may be memory.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
            (folder := Path(name)).chmod(0o755)
            try:
                server = Postgres(parent=folder, environment=disks.environment(self.disk, folder))
            except pytest.skip.Exception as missing:
                raise Broken(str(missing)) from None
            with server as self.postgres:
                async with super().running(**options):
                    yield self
