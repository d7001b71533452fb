"""One run: load and faults, then calm until nothing more moves, then the verdict."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.chaos import admin
from tests.chaos.checker import Checker, Violation
from tests.chaos.failover.faults import TAKEOVER_SECONDS, Faults
from tests.chaos.failover.site import Site
from tests.chaos.ledger import Message, now
from tests.chaos.run import Result, list_all, own_faults

_CALM_SECONDS = 60
_MEAN_PAUSE = 0.5


def run(folder, seed, steps, *, lease_seconds, fencing=True):
    with Site(folder, seed, lease_seconds, fencing) as site, ThreadPoolExecutor(32) as threads:
        enough, faults = threading.Event(), Faults(site)
        try:
            site.start()
            working = [threads.submit(_Operator(site, host).work) for host in site.hosts]
            talking = [threads.submit(_talk, site, number, enough) for number in range(len(site.users))]
            faults.await_answers()
            for step in steps:
                faults.inflict(*step)
            enough.set()
            _await_calm(site, talking)
        finally:
            enough.set()
            site.closing.set()
        for thread in (*working, *talking):
            thread.result()
        return _judge(site, faults.takeovers)


class _Operator(admin.Operator):
    """Reruns or resends whatever is parked on a host that is serving, so every message is owed an answer."""

    def __init__(self, site, host):
        host.ledger, host.closing, host.count = site.ledger, site.closing, site.count
        super().__init__(host)
        self._site, self._seen = site, {}

    def _choose(self, event):
        # The wait leaves time for a host that has lost the event to do something with it.
        first_seen = self._seen.setdefault((event["id"], event["updated_at"]), now())
        if now() - first_seen > 1 and self._stage.serving:
            return next(action for action in ("resend", "retry", "rerun") if action in event["actions"])
        return None


def _talk(site, number, enough):
    """A user's next message is sent only once the last has had its 200, from whichever edge gives one."""
    line, user, dice = site.line, site.users[number], random.Random(f"{site.seed} chat {number}")
    for position in count():
        if enough.wait(dice.expovariate(1 / _MEAN_PAUSE)):
            return
        event = line.text(user, tag := f"m{number}x{position}")
        message = Message(tag, user, position, site.edges[0].id_of(event), event["replyToken"], now())
        site.ledger.messages[tag] = message
        while not site.deliver(dice.choice(site.edges), [event]):
            if site.closing.wait(0.2):
                return
            event = line.redelivered(event)
        message.acknowledged = True
        if dice.random() < 0.15:
            site.deliver(dice.choice([*site.edges, *site.hosts]), [line.redelivered(event)])
            site.count("duplicates sent to an edge or to a host")


def _unfinished(site):
    server = site.primary if site.primary.process.poll() is None else site.replica
    return server.sql("SELECT count(*) FROM duduclaw.events WHERE finished_at IS NULL")[0][0]


def _await_calm(site, talking):
    give_up_at = now() + _CALM_SECONDS
    while now() < give_up_at and (not all(thread.done() for thread in talking) or _unfinished(site)):
        time.sleep(0.2)


class _Checker(Checker):
    def violations(self):
        rules = (self.lost, self.ran_twice, self.shown_twice, self.order, self.wrong_chat, self.fencing)
        return [Violation(rule.__name__, detail) for rule in rules for detail in rule()]

    def _acts(self, message, *actions, before=float("inf")):
        """A consent covers every message that shared a turn with its event, on whichever host that was."""
        tags = {message.tag, *(turn.tags[0] for turn in self.turns_of[message.tag])}
        acts = [
            act for tag in tags for act in self.ledger.acts[self.ledger.messages[tag].ingress_id].values()
        ]
        return [act for act in acts if act.action in actions and act.asked < before and not act.refused]


def _judge(site, takeovers):
    ledger, counts = site.ledger, site.counts
    ledger.listed = list_all(site.serving())
    checker = _Checker(ledger)
    acknowledged = [message for message in ledger.messages.values() if message.acknowledged]
    counts.update({"messages acknowledged": len(acknowledged), "turns": len(ledger.turns)})
    counts.update(f"messages {checker.fate(message) or 'LOST'}" for message in acknowledged)
    counts.update(
        {"takeovers": len(takeovers), "slowest takeover, seconds": round(max(takeovers, default=0))}
    )
    log = "".join(machine.log for machine in (*site.edges, *site.hosts))
    for name in ("lease_lost", "edge_events_dropped", "reason=host_lost"):
        counts[f"logged {name}"] = log.count(f" {name}")
    violations = checker.violations() + own_faults(log)
    violations += [Violation("takeover", f"{took:.0f} s") for took in takeovers if took > TAKEOVER_SECONDS]
    if left := _unfinished(site):
        violations.append(Violation("unfinished", f"{left} events are still at the edge"))
    return Result(violations, counts)
