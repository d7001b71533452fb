"""Every fault is a method. One that lasts is undone later, so that others land in the middle of it."""

import heapq
import random
import signal
import time
from contextlib import closing, suppress
from functools import partial
from itertools import count

import apsw
import psutil

from simulator.line import Fault
from tests.chaos.ledger import now
from tests.chaos.settings import EMPLOYEES, MODELS

# How many of each in every hundred signals.
VICTIMS = {
    "worker": 34,
    "webhook server": 10,
    "webhook arbiter": 7,
    "admin server": 7,
    "admin arbiter": 5,
    "scheduler": 12,
    "decision": 8,
    "turn's child": 10,
    "supervisor": 7,
}
OTHERS = {
    "harmless_rewrite": 3,
    "half_written_file": 2,
    "late_reply_switch": 2,
    "rebinding": 3,
    "tools_change": 2,
    "blocking": 2,
    "clock_forward": 4,
    "clock_back": 1,
    "full_disk": 2,
    "read_only_database": 1,
    "foreign_lock": 1,
    "line_slow": 2,
    "line_failing": 3,
    "line_dropping": 3,
    "quota_gone": 1,
    "lease_lapse": 1,
    "hang": 1,
    "graceful_restart": 1,
}
_PAUSE = 0.1


def plan(seed, signals):
    """The faults of a run, in order. The shortest plan still has every kind."""
    dice = random.Random(seed)
    steps = [(name,) for name, share in OTHERS.items() for _ in range(-(-share * signals // 100))]
    for kind, share in VICTIMS.items():
        steps += [(("sigkill", "sigstop")[n % 2], kind) for n in range(max(2, -(-share * signals // 100)))]
    dice.shuffle(steps)
    return steps


class Faults:
    def __init__(self, stage, began):
        """`began` is when the first supervisor was started."""
        self.stage, self.settings, self.line = stage, stage.settings, stage.line
        self._undo, self._order = [], count()
        self._began, self._first_born = began, psutil.Process(stage.process.pid).create_time()

    def inflict(self, steps):
        for number, (name, *arguments) in enumerate(steps):
            self.dice = random.Random(f"{self.stage.seed} fault {number}")
            getattr(self, name)(*arguments)
            self.stage.count(" ".join([name.replace("_", " "), *arguments]))
            self._wait(self.dice.uniform(0, 2 * _PAUSE))

    def heal(self):
        while self._undo:
            heapq.heappop(self._undo)[2]()
        self.line.heal()

    # Processes

    def sigkill(self, kind):
        if kind == "supervisor":
            self._restart()
        else:
            self._strike(kind, signal.SIGKILL)

    def sigstop(self, kind):
        victim = self._strike(kind, signal.SIGSTOP)
        self._later(self.dice.uniform(0.02, 0.6), partial(_send, victim, signal.SIGCONT))

    def hang(self):
        """A child stays stopped until the supervisor takes it for hung."""
        victim = self._strike(self.dice.choice(("worker", "scheduler", "webhook server")), signal.SIGSTOP)
        self.stage.advance_steady(11)
        self._wait(1.1)
        self.stage.advance_steady(11)
        self._later(3, partial(_send, victim, signal.SIGCONT))

    def lease_lapse(self):
        """Workers freeze in mid-turn for longer than a lease, and wake after the operator has acted."""
        self.heal()
        self.stage.runtime.running.clear()
        self._wait(0.5)
        # The supervisor too, or it would kill them as hung before they could do harm.
        found = self.stage.processes()
        frozen = [*found.get("worker", []), *found["supervisor"]]
        for process in frozen:
            _send(process, signal.SIGSTOP)
        self.stage.advance_steady(95)
        self._wait(1.5)
        self.stage.runtime.running.set()
        for process in frozen[:-1]:
            _send(process, signal.SIGCONT)
        self._wait(0.3)
        _send(frozen[-1], signal.SIGCONT)

    def graceful_restart(self):
        self.heal()
        self.stage.stop()
        self._restart()

    # Settings

    def harmless_rewrite(self):
        self._save(self.dice.choice(self.settings.names), remark=f"# {self.dice.random()}\n")

    def half_written_file(self):
        name = self.dice.choice([*self.settings.names[:2] * 2, *self.settings.names])
        self.settings.save_slowly(name, self.dice.random(), self.dice.uniform(0.05, 0.4))

    def late_reply_switch(self):
        self.settings.late_reply = "push" if self.settings.late_reply == "button" else "button"
        self._save("config.toml")

    def rebinding(self):
        movable = [user for user, employee in self.settings.bindings.items() if employee in MODELS]
        for user in self.dice.sample(movable, 3):
            self.settings.bindings[user] = MODELS[self.settings.bindings[user] == MODELS[0]]
        self._save("access.toml")

    def tools_change(self):
        self.settings.versions[employee := self.dice.choice(EMPLOYEES)] += 1
        self._save(f"agents/{employee}/agent.toml")

    def blocking(self):
        self.settings.blocked = {self.dice.choice(self.stage.chats).user}
        self._save("access.toml")

    # Clock

    def clock_forward(self):
        # Into a token's last ten seconds, past its end, and past the age at which a snapshot is refused.
        self.stage.step_clock(self.dice.choice((52, 52, 70, 70, 400)))

    def clock_back(self):
        self.stage.step_clock(-(seconds := self.dice.choice((30, 600, 7200))))
        self._later(self.dice.uniform(0.5, 2), partial(self.stage.step_clock, seconds))

    # Storage

    def full_disk(self):
        """The WAL is emptied first: it reuses its room, and would not notice for a while."""
        with suppress(apsw.BusyError), closing(apsw.Connection(str(self.stage.home.inbox))) as connection:
            connection.set_busy_timeout(300)
            connection.pragma("wal_checkpoint(TRUNCATE)")
        self._spoil_disk("f")

    def read_only_database(self):
        self._spoil_disk("r")

    def foreign_lock(self):
        """Another program's transaction, at times for longer than the service will wait."""
        connection = apsw.Connection(str(self.stage.home.inbox))
        self._later(self.dice.choice((0.3, 1, 1, 6)), connection.close)
        with suppress(apsw.BusyError):
            connection.set_busy_timeout(1000)
            connection.execute("BEGIN IMMEDIATE")

    # LINE

    def line_slow(self):
        self._spoil_line(Fault(delay=self.dice.uniform(0.2, 2)))

    def line_failing(self):
        self._spoil_line(Fault(status=self.dice.choice((500, 500, 503, 429, 400))))

    def line_dropping(self):
        self._spoil_line(Fault(drop=self.dice.choice(("before", "after", "after"))))

    def quota_gone(self):
        self.line.quota = 0
        self._later(self.dice.uniform(0.5, 3), partial(setattr, self.line, "quota", None))

    def _spoil_line(self, fault):
        for endpoint in ("reply", "push"):
            self.line.fail(endpoint, fault, self.dice.randint(1, 8))

    def _spoil_disk(self, state):
        self.stage.set_disk(state)
        self._later(self.dice.uniform(0.2, 1.5), partial(self.stage.set_disk, "-"))

    def _save(self, name, remark=""):
        # A file that is dated back acts at once; a fresh one is waited for.
        self.settings.save(name, settled=self.dice.random() < 0.7, remark=remark)

    def _strike(self, kind, number):
        """Waits for a victim, so that every planned signal is a delivered one."""
        # Mostly one that has settled in: a child that keeps dying young is restarted ever more slowly.
        age = 1.1 if kind not in ("turn's child", "supervisor") and self.dice.random() < 0.9 else 0
        pick, give_up_at = self.dice.random(), now() + 45
        while now() < give_up_at:
            found = [one for one in self.stage.processes().get(kind, []) if self._age(one) >= age]
            if found and _send(victim := found[int(pick * len(found))], number):
                return victim
            self._wait(0.03)
        raise TimeoutError(f"no {kind} has been alive for 45 s")

    def _age(self, process):
        # psutil's creation times are all out by the same fraction of a second.
        return now() - self._began - (process.create_time() - self._first_born)

    def _restart(self):
        if not self.stage.restart():
            self.heal()
            assert self.stage.restart(), self.stage.log

    def _later(self, seconds, undo):
        heapq.heappush(self._undo, (now() + seconds, next(self._order), undo))

    def _wait(self, seconds):
        until = now() + seconds
        while self._undo and self._undo[0][0] < until:
            at, _, undo = heapq.heappop(self._undo)
            time.sleep(max(0, at - now()))
            undo()
        time.sleep(max(0, until - now()))


def _send(process, number):
    try:
        process.send_signal(number)
    except psutil.NoSuchProcess:
        return False
    return True
