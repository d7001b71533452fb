"""Every fault is a method. One that lasts is undone later, so that others land in the middle of it."""

import heapq
import math
import random
import signal
import time
from contextlib import closing, suppress
from functools import partial
from itertools import count

import apsw
import psutil

from simulator.line import Fault
from tests.chaos import restores
from tests.chaos.checker import BOT, CLERK, REPEATER
from tests.chaos.ledger import now
from tests.chaos.runtime import EMPLOYEES, FAILURES, MODELS, SPARE
from tests.service import overlay

# How many of each in every hundred signals.
VICTIMS = {
    "worker": 29,
    "webhook server": 10,
    "webhook arbiter": 5,
    "admin server": 5,
    "admin arbiter": 3,
    "proxy server": 6,
    "proxy arbiter": 3,
    "copies": 6,
    "scheduler": 12,
    "decision": 8,
    "turn's child": 10,
    "supervisor": 3,
}
OTHERS = {
    "harmless_rewrite": 3,
    "half_written_file": 2,
    "late_reply_switch": 2,
    "late_replies_fail": 1,
    "buttons": 1,
    "rebinding": 2,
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
    "line_unreachable": 1,
    "downloads_failing": 1,
    "runtime_failing": 5,
    "runtime_unreachable": 2,
    "receiver_failing": 2,
    "token_renewal": 1,
    "renaming": 1,
    "pause": 1,
    "employee_pause": 1,
    "misspelt_key": 1,
    "reload": 1,
    # Each of these takes seconds.
    "lease_lapse": 0.5,
    "hang": 0.5,
    "graceful_restart": 0.3,
    "dead_key": 0.2,
    "revoked_token": 0.2,
    "restore": 0.2,
    "move": 0.1,
}
_PAUSE = 0.04
# How many signals may wait for a victim while the plan goes on.
_MAX_DEFERRED = 8
_STEPS_BETWEEN_CHECKS = 20
_ALERT_SECONDS = 40


def plan(seed, signals):
    """The faults of a run, in order. The shortest plan still has every kind."""
    dice = random.Random(seed)
    steps = [(name,) for name, share in OTHERS.items() for _ in range(math.ceil(share * signals / 100))]
    for kind, share in VICTIMS.items():
        steps += [(("sigkill", "sigstop")[n % 2], kind) for n in range(max(2, -(-share * signals // 100)))]
    dice.shuffle(steps)
    return steps


class _NoVictim(Exception):
    pass


class Faults:
    def __init__(self, stage, began):
        """`began` is when the first supervisor was started."""
        self.stage, self.settings, self.line = stage, stage.settings, stage.line
        self._undo, self._order = [], count()
        # Listing the processes is slow, so the deferred signals share one list.
        self._processes = None
        self._late_reply = "push"
        self._began, self._first_born = began, psutil.Process(stage.process.pid).create_time()

    def inflict(self, steps):
        """A signal that finds no victim is tried again after the next step, so every one is delivered."""
        deferred = []
        for number, step in enumerate(steps):
            if number % _STEPS_BETWEEN_CHECKS == 0:
                self._await_turns(len(self.stage.ledger.turns) + 5)
            deferred.append((number, step))
            give_up_at = now() + 90
            while len(deferred := [one for one in deferred if not self._try(*one)]) > min(
                _MAX_DEFERRED, len(steps) - number - 1
            ):
                if now() > give_up_at:
                    raise TimeoutError(f"no victim has been alive for 90 s: {deferred}")
                self._wait(0.05)

    def _await_turns(self, wanted):
        """Faults that hit a service which is standing still would prove little."""
        give_up_at = now() + 10
        while len(self.stage.ledger.turns) < wanted and now() < give_up_at:
            self._wait(0.05)

    def _try(self, number, step):
        name, *arguments = step
        self.dice = random.Random(f"{self.stage.seed} fault {number}")
        try:
            getattr(self, name)(*arguments)
        except _NoVictim:
            return False
        self.stage.count(" ".join([name.replace("_", " "), *arguments]))
        self._wait(self.dice.uniform(0, 2 * _PAUSE))
        return True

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
        self._late_reply = "push" if self._late_reply == "button" else "button"
        self._switch("line_late_reply", self._late_reply)

    def late_replies_fail(self):
        """Only for a while, since nothing that is late can be answered meanwhile."""
        self._switch("line_late_reply", "fail")
        self._later(self.dice.uniform(0, 1), partial(self.stage.step_clock, 55))
        self._later(self.dice.uniform(1.5, 3), lambda: self._switch("line_late_reply", self._late_reply))

    def buttons(self):
        """Turns run on into their tokens' last ten seconds, so their answers have to be collected."""
        self._late_reply = "button"
        self.settings.switches["line_late_reply"] = "button"
        self.settings.save("config.toml", settled=True)
        self.stage.runtime.running.clear()
        self._later(0.5, partial(self.stage.step_clock, 51))
        self._later(1.5, self.stage.runtime.running.set)

    def pause(self):
        key, value = self.dice.choice((("line_paused", True), ("line_enabled", False)))
        self._switch(key, value)
        self._later(self.dice.uniform(0.2, 1.5), partial(self._switch, key, None))

    def misspelt_key(self):
        self._switch("retention_dys", 30)
        self._later(self.dice.uniform(0.2, 1.5), partial(self._switch, "retention_dys", None))

    def reload(self):
        self._switch("line_workers", self.dice.choice((2, 3, 4)))
        self.stage.process.send_signal(signal.SIGHUP)

    def renaming(self):
        self._describe(self.dice.choice(EMPLOYEES), display_name=f"Name {self.dice.random()}")

    def employee_pause(self):
        self._describe(employee := self.dice.choice(EMPLOYEES), status="paused")
        self._later(self.dice.uniform(0.2, 1.5), partial(self._describe, employee, status="active"))

    def token_renewal(self):
        """The old token is revoked a little before or after the new one is written."""
        old = self.stage.accounts[index := self.dice.randrange(2)]
        self.stage.accounts[index] = self.line.reissue(old)
        self._later(self.dice.uniform(0, 1), partial(self.line.revoke, old.token))
        self._later(self.dice.uniform(0, 1), partial(self._save, "config.toml"))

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

    # Runtimes and receivers

    def runtime_failing(self):
        server = self.dice.choice((*MODELS, SPARE, REPEATER, BOT))
        # Any 200 from a bot says that it has handled the event.
        ways = [way for way in (*FAILURES, "hanging") if (server, way) != (BOT, "error in a 200")]
        self._fail(self.stage.runtime.failing, server, self.dice.choice(ways))

    def runtime_unreachable(self):
        server = self.dice.choice((*MODELS, SPARE, REPEATER, BOT, CLERK))
        self._cut(self.stage.runtime.listeners[server])
        self.stage.ledger.cuts.append((MODELS[1] if server == SPARE else server, now()))

    def receiver_failing(self):
        if self.dice.random() < 0.2:
            self._cut(self.stage.receivers.listener)
        else:
            path = self.dice.choice(("/copies", "/alerts"))
            self._fail(self.stage.receivers.failing, path, self.dice.choice((500, 503, None)))

    # Outages that last until the operator has been told

    def dead_key(self):
        self._let_throttles_lapse()
        self.stage.runtime.failing[REPEATER] = "key rejected"
        earlier = self.stage.runtime.refused[REPEATER]
        self._await_alert("key_rejected", lambda: self.stage.runtime.refused[REPEATER] > earlier)
        del self.stage.runtime.failing[REPEATER]

    def revoked_token(self):
        self._let_throttles_lapse()
        self.line.revoke(self.stage.accounts[0].token)
        calls, earlier = self.line.calls, len(self.line.calls)
        self._await_alert(
            "token_refused",
            lambda: any(one.status == 401 and b'"turn ' in one.raw for one in calls[earlier:]),
        )
        self.stage.accounts[0] = self.line.reissue(self.stage.accounts[0])
        self._save("config.toml")

    # Backups

    def restore(self):
        self.heal()
        restores.restore(self.stage, self.dice)

    def move(self):
        self.heal()
        restores.move(self.stage)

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

    def line_unreachable(self):
        self._cut(self.stage.line_listener)

    def downloads_failing(self):
        fault = self.dice.choice((Fault(status=500), Fault(drop="after"), Fault(delay=1)))
        for endpoint in ("content", "info", "issue_token"):
            self.line.fail(endpoint, fault, 2)

    def _cut(self, listener):
        listener.go_away()
        self._later(self.dice.uniform(0.2, 1.5), listener.listen)

    def _fail(self, failing, name, way):
        failing[name] = way
        self._later(self.dice.uniform(0.2, 2), partial(failing.pop, name, None))

    def _let_throttles_lapse(self):
        self.heal()
        self.stage.step_clock(3601)

    def _await_alert(self, cause, has_hit):
        """An alert is owed only once a customer has been kept waiting, which `has_hit` tells."""
        ledger, began, earlier = self.stage.ledger, now(), len(self.stage.ledger.alerts)
        while not has_hit():
            if now() > began + _ALERT_SECONDS / 4:
                return
            self._wait(0.1)
        while now() < began + _ALERT_SECONDS:
            if any(f"[{cause}]" in alert.text for alert in ledger.alerts[earlier:]):
                break
            self.stage.step_clock(1)
            self._wait(0.2)
        self.stage.count(f"outages that were owed the alert {cause}")
        ledger.outages.append((cause, began, now()))

    def _switch(self, key, value):
        self.settings.switches = overlay(self.settings.switches, {key: value})
        self._save("config.toml")

    def _describe(self, employee, **keys):
        self.settings.profiles[employee] |= keys
        self._save(f"agents/{employee}/agent.toml")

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
        # Mostly one that has settled in: a child that keeps dying young is restarted ever more slowly.
        age = 1.1 if kind not in ("turn's child", "supervisor") and self.dice.random() < 0.9 else 0
        self._processes = self._processes or self.stage.processes()
        found = [one for one in self._processes.get(kind, []) if self._age(one) >= age]
        if found and _send(victim := self.dice.choice(found), number):
            return victim
        raise _NoVictim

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
        until, self._processes = now() + seconds, None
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
