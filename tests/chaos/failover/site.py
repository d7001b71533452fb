"""Every machine of the run, the cables between them, and what the outside sees of them."""

import http.client
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack

import orjson

from ingress.operations.users import Users
from simulator.line import Simulator
from simulator.line.records import answer
from simulator.line.server import Server
from tests.cable import Cable
from tests.chaos import admin
from tests.chaos.checker import REPEATER
from tests.chaos.ledger import TAG, Ledger, Turn, now
from tests.chaos.stage import Screens
from tests.edge import Edge, Host
from tests.postgres import Postgres
from tests.service import wait_for

CHATS = 12
# As long as LINE waits for a webhook's answer.
_WEBHOOK_SECONDS = 2


class Site(ExitStack):
    def __init__(self, folder, seed, lease_seconds, fencing):
        super().__init__()
        self.folder, self.seed, self.lease_seconds, self._fencing = folder, seed, lease_seconds, fencing
        self.ledger, self.closing = Ledger(), threading.Event()
        self.counts, self._lock = Counter(), threading.Lock()
        # While it is clear, no turn ends.
        self.turns_may_end = threading.Event()
        self.turns_may_end.set()

    def start(self):
        self.line = self.enter_context(Simulator())
        self.line.sent = Screens(self.ledger)
        self.users = [self.line.user() for _ in range(CHATS)]
        model = Server(self._run_turn)
        self.callback(model.stop)
        self.callback(self.turns_may_end.set)

        self.primary = self.enter_context(Postgres())
        replication = self.enter_context(Cable(self.primary.port))
        self.replica = self.enter_context(Postgres(primary=replication.port))
        self.primary.configure("synchronous_standby_names", "replica")
        wait_for(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        # The cables that cut each machine off.
        self.cables = {self.primary: [replication], self.replica: [replication]}

        self.edges = [self._add(Edge, f"edge-{number}") for number in (1, 2)]
        self.hosts = [self._add(Host, f"host-{number}") for number in (1, 2)]
        for host in self.hosts:
            self._set_up(host, model.server_address[1])
        for machine in (*self.edges, *self.hosts):
            machine.start()

    def _add(self, kind, name):
        servers = (self.primary, self.replica)
        cables = [self.enter_context(Cable(server.port)) for server in servers]
        addresses = ",".join(f"127.0.0.1:{cable.port}" for cable in cables)
        url = f"postgresql://postgres@{addresses}/postgres?connect_timeout=2"
        machine = self.enter_context(kind(self.folder / name, self.line, url, self.lease_seconds))
        if not self._fencing:
            machine.environment["TEST_WITHOUT_FENCING"] = "1"
        self.cables[machine] = cables
        for server, cable in zip(servers, cables, strict=True):
            self.cables[server].append(cable)
        return machine

    def _set_up(self, host, model_port):
        for employee in ("assistant", REPEATER):
            runtime = {"provider": "openai_compat", "url": f"http://127.0.0.1:{model_port}/{employee}"}
            runtime["safe_to_repeat"] = employee == REPEATER
            host.employee(employee, runtime=runtime, model={"preferred": "chaos"})
        host.access(bindings=dict.fromkeys(self.users[::3], REPEATER))
        self.add_admin(host)

    def add_admin(self, host):
        with Users(host.home) as users:
            users.add(admin.EMAIL, admin.PASSWORD)

    def count(self, name):
        with self._lock:
            self.counts[name] += 1

    def serving(self):
        """The host that holds the lease now, by what it said last, and by the highest epoch."""

        def epoch(host):
            return int(host.logged("edge_serving")[-1].rpartition("epoch=")[2]) if host.serving else 0

        return wait_for(lambda: any(map(epoch, self.hosts)) and max(self.hosts, key=epoch), 60)

    def deliver(self, machine, events):
        try:
            accepted = machine.deliver(*events, timeout=_WEBHOOK_SECONDS) == 200
        except (OSError, http.client.HTTPException):
            accepted = False
        if not accepted:
            self.count("envelopes refused or cut off")
        return accepted

    def _run_turn(self, _method, path, _headers, body):
        if not body or not (tags := TAG.findall(orjson.loads(body)["messages"][-1]["content"])):
            return answer(200, {"choices": [{"message": {"content": "."}}]})
        with self._lock:
            number = len(self.ledger.turns)
            self.ledger.turns.append(turn := Turn(path.split("/")[1], tags, 1, now()))
        time.sleep(random.Random(f"{self.seed} {tags[0]}").uniform(0, 0.6))
        self.turns_may_end.wait()
        turn.ended = now()
        return answer(200, {"choices": [{"message": {"content": f"turn {number} part 0"}}]})
