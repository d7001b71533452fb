"""Edges and hosts that share one simulated LINE and one database. Each has a home of its own."""

import http.client
import re
import shutil
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

from tests.postgres import signal_family
from tests.service import Service, wait_for


class Machine(Service):
    def __init__(self, folder, line, database_url, lease_seconds=0):
        folder.mkdir()
        super().__init__(folder)
        self.line, self.database_url = line, database_url
        self.environment["TEST_LEASE_SECONDS"] = str(lease_seconds)

    def __exit__(self, *error):
        self.kill()
        self.http.close()

    def command(self, *arguments):
        return [sys.executable, "-m", "tests.launch_edge", *map(str, arguments)]

    def signal_all(self, number):
        signal_family(self.process, number)

    def deliver(self, *events, account=None, timeout=30):
        """The status with which this machine answers an envelope. Raises OSError if it gives none."""
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=timeout)) as connection:
            connection.request("POST", "/webhook/line", *self.line.envelope(*events, account=account))
            return connection.getresponse().status

    def post(self, *events, account=None):
        assert self.deliver(*events, account=account) == 200, self.log[-2000:]
        return events[0]

    def health(self):
        return self.http.get(f"{self.url}/healthz").json()["problems"]


class Edge(Machine):
    def __enter__(self):
        self.configure(
            general={"default_language": "en"},
            gateway={"port": 0, "admin_port": 0},
            channels={"line_channel_secret": self.line.secret},
            edge={"database": self.database_url},
        )
        return self

    def start(self):
        starts = len(self.logged("edge_ready"))
        with (self.folder / "log").open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(
                self.command("edge"), env=self.environment, cwd=self.folder, **options
            )
        wait_for(lambda: len(self.logged("edge_ready")) > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url, self.admin_url = re.findall(r"http://\S+", self.logged("edge_ready")[-1])
        return self


class Host(Machine):
    def __enter__(self):
        line = self.line
        self.configure(
            general={"default_agent": "assistant", "default_language": "en"},
            gateway={"port": 0, "admin_port": 0},
            channels={
                "line_channel_token": line.token,
                "line_channel_secret": line.secret,
                "line_api_url": line.url,
                "line_data_url": line.url,
            },
            channel_ingress={"line_workers": 1, "line_worker_slots": 16, "sender_turns_per_hour": 0},
            edge={"database": self.database_url},
        )
        self.employee("assistant", agent={"role": "main"})
        return self

    @property
    def serving(self):
        """What it last logged. A host that is frozen or cut off may be wrong about this."""
        return re.findall(r" (edge_serving|edge_standing_by) ", self.log)[-1:] == ["edge_serving"]

    def destroy_disk(self):
        """Nothing is left but the settings, as on a new machine that is set up like the old one."""
        self.kill()
        for path in self.home.root.glob("*.db*"):
            path.unlink()
        shutil.rmtree(self.home.run)
