"""How each peer is started, and the settings among which a trial picks its best."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time

import orjson

from tests.bench import Broken, traffic
from tests.bench.database import WithPostgres
from tests.bench.system import System, free_port

_WORKERS = {"asgi": "tests.bench.peers.worker.Worker", "gthread": "gthread"}


class Peer(System):
    key = staticmethod(traffic.event_id)

    def configure(self):
        told = {**self.settings, "paused": self.paused, "line_url": self.fakes.url}
        self.environment["BENCH_PEER"] = orjson.dumps(told).decode()

    def commands(self):
        settings = self.settings
        yield (
            *("gunicorn", f"tests.bench.peers.{self.module}:app", "--bind", f"127.0.0.1:{self.port}"),
            *("--worker-class", _WORKERS[settings["server"]], "--workers", settings.get("workers", 1)),
            *("--threads", settings.get("threads", 1), "--keep-alive", 180, "--timeout", 180),
            *("--graceful-timeout", 1, "--no-control-socket"),
            # Spreads connections evenly. On one shared socket, a single worker often takes nearly all.
            "--reuse-port",
        )


class Huey(Peer):
    module = "falcon_huey"

    @staticmethod
    def candidates(measure):
        # Falcon on uvicorn accepts about twice as fast as on gunicorn's threads.
        usual = {"server": "asgi", "consumer": "thread", "slots": 4, "poll": 0.01}
        changes = {
            "accept": [{}, {"workers": 2}],
            "reply": [{"slots": 1}, {}],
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


class ValkeyStream(Peer):
    module = "falcon_valkey"

    @staticmethod
    def candidates(measure):
        usual = {"server": "asgi", "batch": 256}
        changes = {"accept": [{}, {"workers": 2}], "reply": [{}, {"batch": 64}]}
        return [usual | change for change in changes[measure]]

    def configure(self):
        self._program = shutil.which("valkey-server")
        if not self._program:
            raise Broken("valkey-server is not on PATH: install it, or leave this peer out with --systems")
        self.settings = self.settings | {"valkey_port": free_port()}
        super().configure()

    def start_store(self):
        options = ("--bind", "127.0.0.1", "--port", self.settings["valkey_port"], "--dir", self.folder)
        # Rewriting the log is left off, which spares this peer a cost that a real one would have.
        durability = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", 0)
        self.launch([self._program, *options, *durability, "--save", ""], self.environment)
        address, give_up_at = ("127.0.0.1", self.settings["valkey_port"]), time.monotonic() + 30
        while time.monotonic() < give_up_at:
            with contextlib.suppress(OSError), socket.create_connection(address):
                return
            time.sleep(0.02)
        raise Broken("valkey-server did not start")

    def commands(self):
        yield from super().commands()
        if not self.paused:
            yield (f"tests.bench.peers.{self.module}",)

    def stored(self):
        with self._client() as client:
            return [orjson.loads(fields[b"event"])["webhookEventId"] for _, fields in client.xrange("events")]

    def _client(self):
        # Imported here, because the benchmark's own tests run without the peers' libraries.
        import valkey

        return valkey.Valkey(host="127.0.0.1", port=self.settings["valkey_port"])


class PgQueuer(WithPostgres, Peer):
    module = "falcon_pgqueuer"

    @staticmethod
    def candidates(measure):
        usual = {"server": "asgi", "pool": 16, "batch": 100}
        changes = {"accept": [{}, {"workers": 2}], "reply": [{}, {"batch": 500}]}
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
