"""How each peer is started, and the settings among which a trial picks its best."""

import os
import re
import subprocess
import sys

import orjson

from tests.bench import traffic
from tests.bench.database import WithPostgres
from tests.bench.system import System


class Peer(System):
    key = staticmethod(traffic.event_id)

    def configure(self):
        told = {**self.settings, "paused": self.paused, "line_url": self.fakes.url}
        self.environment["BENCH_PEER"] = orjson.dumps(told).decode()

    def commands(self):
        settings = self.settings
        yield (
            *("gunicorn", f"tests.bench.peers.{self.module}:app", "--bind", f"127.0.0.1:{self.port}"),
            *("--worker-class", settings["server"], "--workers", settings.get("workers", 1)),
            *("--threads", settings.get("threads", 1), "--keep-alive", 180, "--timeout", 180),
            *("--graceful-timeout", 1, "--no-control-socket"),
            # Spreads connections evenly. On one shared socket, a single worker often takes nearly all.
            "--reuse-port",
        )


class Huey(Peer):
    module = "falcon_huey"

    @staticmethod
    def candidates(measure):
        # Falcon on gunicorn's ASGI worker accepts about twice as fast as on its threads.
        usual = {"server": "asgi", "consumer": "thread", "slots": 4, "poll": 0.01}
        changes = {
            "accept": [{}, {"workers": 2}, {"server": "gthread", "threads": 4}],
            "reply": [{"slots": 1}, {}, {"consumer": "process"}],
            "idle": [{"poll": 0.001}, {"poll": 0.001, "slots": 1}, {}],
        }
        return [usual | change for change in changes[measure]]

    def commands(self):
        yield from super().commands()
        if not self.paused:
            settings = self.settings
            yield (
                *(
                    "huey.bin.huey_consumer",
                    f"tests.bench.peers.{self.module}.huey",
                    "--quiet",
                    "--no-periodic",
                ),
                *("--worker-type", settings["consumer"], "--workers", settings["slots"]),
                *("--delay", settings["poll"], "--max-delay", settings["poll"]),
            )

    def stored(self):
        tasks = self.query("peer.db", "SELECT data FROM task")
        return [re.search(rb"01BENCH\d{19}", task)[0].decode() for task in tasks]


class Dbos(Peer):
    module = "falcon_dbos"

    @staticmethod
    def candidates(measure):
        # Under load, a slow poll claims in large batches. When idle, being woken beats any poll.
        usual = {"server": "asgi", "pool": 1, "slots": 256, "poll": 0.05, "wake": False}
        changes = {
            "accept": [{}, {"workers": 2}],
            "reply": [{}, {"pool": 4}, {"slots": 1024, "workers": 2}],
            "idle": [{"wake": True, "poll": 1}],
        }
        return [usual | change for change in changes[measure]]

    def stored(self):
        return self.query("peer.db", "SELECT workflow_uuid FROM workflow_status")


class PgQueuer(WithPostgres, Peer):
    module = "falcon_pgqueuer"

    @staticmethod
    def candidates(measure):
        # More connections let PostgreSQL put more commits into one sync.
        usual = {"server": "asgi", "pool": 16, "batch": 100}
        changes = {"accept": [{}, {"pool": 64}, {"workers": 2}], "reply": [{}, {"batch": 10}], "idle": [{}]}
        return [usual | change for change in changes[measure]]

    def configure(self):
        self.settings = self.settings | {"database": self.postgres.url()}
        super().configure()
        install = [sys.executable, "-m", "pgqueuer", "--pg-dsn", self.postgres.url(), "install"]
        subprocess.run(install, env=self.environment, cwd=self.folder, check=True, capture_output=True)

    def commands(self):
        yield from super().commands()
        if not self.paused:
            yield (f"tests.bench.peers.{self.module}",)

    def stored(self):
        return [key for (key,) in self.postgres.sql("SELECT dedupe_key FROM pgqueuer")]


class Flask(Peer):
    module = "flask_sdk"
    durable = False

    @staticmethod
    def candidates(measure):
        cores = os.cpu_count()
        return [{"server": "gthread", "workers": cores, "threads": threads} for threads in (8, 2)]
