"""One edge, with a host behind it unless only acceptance is measured."""

import time

import tomlkit

from tests.bench import Broken, traffic
from tests.bench.database import WithPostgres
from tests.bench.service import Service
from tests.bench.system import free_port


class Edge(WithPostgres, Service):
    def configure(self):
        super().configure()
        edge, path = {"edge": {"database": self.postgres.url()}}, self.folder / "config.toml"
        host = tomlkit.parse(path.read_text())
        host["gateway"]["port"] = free_port()
        path.write_text(tomlkit.dumps({**host, **edge}))
        own = {
            "gateway": {"port": self.port, "admin_port": 0},
            "channels": {"line_channel_secret": traffic.SECRET},
        }
        (self.folder / "edge").mkdir()
        (self.folder / "edge/config.toml").write_text(tomlkit.dumps(own | edge))

    def commands(self):
        yield ("cli", "edge")
        if not self.paused:
            yield from super().commands()

    def environment_of(self, command):
        own = {"DUDUCLAW_HOME": str(self.folder / "edge")} if command == ("cli", "edge") else {}
        return self.environment | own

    def _await_health(self):
        super()._await_health()
        give_up_at = time.monotonic() + 60
        while not self.paused and " edge_serving " not in (self.folder / "log").read_text():
            if time.monotonic() > give_up_at:
                raise Broken("its host did not start")
            time.sleep(0.05)

    def stored(self):
        return [ingress_id for (ingress_id,) in self.postgres.sql("SELECT id FROM duduclaw.events")]
