"""The upgrade of each database that release 0.1.0 wrote, on a disk that fails."""

import random
import tarfile
from contextlib import closing, suppress

import apsw
import pytest

from ingress.conversations import history
from ingress.inbox.storage import connection
from ingress.platform import sqlite
from ingress.platform.errors import Refused
from tests.chaos.volatile_disk import VolatileDisk
from tests.released.test_schema_1 import FILES

MIGRATIONS = {"channel_ingress.db": connection.MIGRATIONS, "sessions.db": history.MIGRATIONS}


def contents(path):
    with closing(apsw.Connection(str(path))) as db:
        assert db.pragma("integrity_check") == "ok"
        schema = sorted(db.execute("SELECT type, name, sql FROM sqlite_schema"), key=repr)
        # A virtual table's rows are in ordinary tables of its own.
        tables = [name for _, name, sql in schema if (sql or "").startswith("CREATE TABLE")]
        rows = {name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr) for name in tables}
        return db.pragma("user_version"), schema, rows


class Upgrade:
    def __init__(self, path, disk):
        self.path, self.disk = path, disk
        with tarfile.open(FILES / "home.tar.gz") as tar:
            self._released = tar.extractfile(path.name).read()
        path.write_bytes(self._released)
        self._before = contents(path)
        self._attempt()
        self.every_operation = range(1, disk.operations + 1)
        self._after = contents(path)
        assert self._before[0] == 1 < self._after[0]

    def survives(self, fail_at, sector_survives):
        """Whether the next start finds the whole upgrade, and the whole copy to go back to."""
        self._attempt(fail_at)
        self.disk.lose_power(sector_survives)
        self.disk.switch_on()
        sqlite.connect(self.path, MIGRATIONS[self.path.name]).close()
        copy = self.path.with_name(f"{self.path.name}.schema-1")
        return contents(self.path) == self._after and contents(copy) == self._before

    def _attempt(self, fail_at=None):
        for file in self.path.parent.iterdir():
            file.unlink()
        self.path.write_bytes(self._released)
        self.disk.switch_on(fail_at, for_good=True)
        with suppress(Refused, apsw.IOError):
            sqlite.connect(self.path, MIGRATIONS[self.path.name]).close()


@pytest.fixture(params=MIGRATIONS)
def upgrade(request, tmp_path):
    disk = VolatileDisk()
    try:
        yield Upgrade(tmp_path / request.param, disk)
    finally:
        disk.unregister()


# A connection that could not be opened is closed by its finaliser, on the dead disk.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_power_cut_during_an_upgrade_loses_nothing(upgrade):
    dice, every = random.Random(0), upgrade.every_operation
    # Most operations are one page like the next. Each of the first and the last few is tried.
    for number in {*every[:10], *every[::4], *every[-10:]}:
        share = dice.choice((0, 0, 0.5, 0.95))
        assert upgrade.survives(number, lambda share=share: dice.random() < share), number


def test_without_syncs_it_does(upgrade, monkeypatch):
    def migrate_carelessly(db, *arguments, migrate=sqlite._migrate):
        db.pragma("synchronous", "OFF")
        migrate(db, *arguments)

    monkeypatch.setattr(sqlite, "_migrate", migrate_carelessly)
    dice = random.Random(0)
    with pytest.raises((AssertionError, Refused, apsw.Error)):
        for number in reversed(upgrade.every_operation):
            assert upgrade.survives(number, lambda: dice.random() < 0.5)
