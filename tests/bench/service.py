"""Our own service, set up as a user would: two settings files and `duduclaw run`."""

import asyncio
import hashlib
import subprocess
import sys
import time

import tomlkit

from ingress.config.watched import TICK_SECONDS
from ingress.operations import first_run
from ingress.platform.home import Home
from tests.bench import Broken, traffic
from tests.bench.system import CHECKOUT, System, free_port

INBOX = "channel_ingress.db"
RELEASE = "47d9e0a"


class Service(System):
    """`settings` are keys of [channel_ingress]."""

    provider = "echo"
    has_copy = False

    @staticmethod
    def candidates(measure):
        shapes = ((8, 32), (4, 64)) if measure == "reply" else ((8, 32),)
        return [{"line_workers": workers, "line_worker_slots": slots} for workers, slots in shapes]

    @staticmethod
    def key(number):
        parts = (part.encode() for part in ("line", traffic.DESTINATION, traffic.event_id(number)))
        return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).hexdigest()

    def configure(self):
        self.environment["DUDUCLAW_HOME"] = str(self.folder)
        self.admin_port = free_port()
        config = {
            "general": {"default_agent": "assistant"},
            "gateway": {"port": self.port, "admin_port": self.admin_port},
            "channels": {
                "line_channel_token": traffic.TOKEN,
                "line_channel_secret": traffic.SECRET,
                "line_api_url": self.fakes.url,
                "line_data_url": self.fakes.url,
            },
            "channel_ingress": {**self.settings, "line_paused": self.paused},
        }
        if self.has_copy:
            config["channels"]["line"] = {"copies": [{"name": "bench", "url": f"{self.fakes.url}/copy"}]}
        employee = {"agent": {"name": "assistant", "role": "main"}, "runtime": {"provider": self.provider}}
        if self.provider == "openai_compat":
            employee["runtime"]["url"] = f"{self.fakes.url}/v1"
            employee["model"] = {"preferred": "bench"}
        if self.provider == "webhook":
            employee["runtime"]["url"] = f"{self.fakes.url}/callback"
        for name, settings in (("config.toml", config), ("agents/assistant/agent.toml", employee)):
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(tomlkit.dumps(settings))

    def commands(self):
        yield ("cli", "run")

    async def settle(self):
        """For its first seconds a settings file is read on every use, in case it is still being written."""
        await asyncio.sleep((self.folder / "config.toml").stat().st_ctime + TICK_SECONDS - time.time())

    def command(self, *arguments, stdin=""):
        """What `duduclaw ARGUMENTS` prints."""
        argv = [sys.executable, "-m", "cli", *arguments]
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True, "text": True}
        done = subprocess.run(argv, input=stdin, **options)
        if done.returncode:
            raise Broken(f"duduclaw {arguments[0]} failed: {done.stderr[-300:].strip()}")
        return done.stdout

    def stored(self):
        return self.query(INBOX, "SELECT id FROM ingress_events WHERE account = ?", traffic.DESTINATION)


class DefaultService(Service):
    @staticmethod
    def candidates(measure):
        return [{}]


class InitService(DefaultService):
    """With the files that `duduclaw init` writes for a model. Only LINE's address is changed."""

    def configure(self):
        self.environment["DUDUCLAW_HOME"] = str(self.folder)
        home, self.admin_port = Home(self.folder), free_port()
        choices = first_run.Choices(
            channel_token=traffic.TOKEN,
            channel_secret=traffic.SECRET,
            port=self.port,
            admin_port=self.admin_port,
            provider="openai_compat",
            url=f"{self.fakes.url}/v1",
            model="bench",
        )
        files = first_run.draft(home, choices)
        config = tomlkit.parse(files[home.config])
        config["channels"].update(line_api_url=self.fakes.url, line_data_url=self.fakes.url)
        first_run.write(files | {home.config: tomlkit.dumps(config)})


class Release(Service):
    """The last release, taken from this repository's history."""

    @staticmethod
    def candidates(measure):
        return (DefaultService if measure == "footprint" else Service).candidates(measure)

    def configure(self):
        super().configure()
        if not (source := self.scratch / RELEASE).exists():
            archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True)
            if archive.returncode:
                raise Broken(f"this checkout's history does not have the release {RELEASE}")
            source.mkdir()
            subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
        self.environment["PYTHONPATH"] = str(source)
