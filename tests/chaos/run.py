"""One run: load and faults, then calm until nothing more moves, then the verdict."""

import json
import pickle
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ingress.operations.users import Users
from tests.chaos import admin, senders
from tests.chaos.checker import Violation
from tests.chaos.customer import CustomerChecker
from tests.chaos.faults import Faults
from tests.chaos.ledger import now
from tests.chaos.sabotage import CAUGHT_BY, SABOTAGES
from tests.chaos.staff import Staff
from tests.chaos.stage import Stage
from tests.service import wait_for

_UNFINISHED = ("ready", "claimed", "dispatching", "uncertain", "quarantined")
_CALM_SECONDS = 60
_WAITING_FOR_A_TAP = """
    SELECT conversation FROM ingress_events
    WHERE status = 'undelivered' AND reason IN ('awaiting_pickup', 'push_quota_exceeded')
"""
_STILL_TO_DO = """
    SELECT 1 FROM ingress_alert_queue UNION SELECT 1 FROM ingress_outbox
    UNION SELECT 1 FROM ingress_unsent WHERE NOT erased
    UNION SELECT 1 FROM ingress_counts WHERE events AND status IN ('ready', 'claimed', 'dispatching')
"""
# The faults begin once there is load for them to hit.
_WARM_ANSWERS = 100
# The service survives these, but each is a fault in its code.
_OWN_FAULTS = re.compile(r"Traceback.*|\b(?:job|task|periodic_task|claim|snapshot|request|process)_failed .*")
# Unless it only reports that a database is on a bad disk or locked, as it then is.
_STORAGE = re.compile(r'(periodic_task|process)_failed .*error="(\S+ cannot be opened|(IO|Full|Busy)Error)')


class Result(NamedTuple):
    violations: list
    counts: Counter


def run(folder, seed, steps, sabotage=None):
    with Stage(folder, seed, sabotage) as stage, ThreadPoolExecutor(len(stage.chats) + 3) as threads:
        with Users(stage.home) as users:
            users.add(admin.EMAIL, admin.PASSWORD)
        began, enough = now(), threading.Event()
        faults = Faults(stage.start(), began)
        try:
            working = threads.submit(admin.Operator(stage).work)
            answering = threads.submit(Staff(stage).work)
            deciding = threads.submit(senders.decide, stage)
            talking = [threads.submit(senders.talk, stage, n, enough) for n in range(len(stage.chats))]
            wait_for(lambda: len(stage.ledger.shown) >= _WARM_ANSWERS, 120)
            faults.inflict(steps)
            faults.heal()
            enough.set()
            _await_calm(stage, talking)
        finally:
            faults.heal()
            enough.set()
            stage.closing.set()
        for thread in (working, answering, deciding, *talking):
            thread.result()
        _await_alerts(stage)
        stage.stop()
        stage.ledger.listed = list_all(stage)
        stage.ledger.feed = [
            json.loads(row["metadata"]) for row in stage.sql("SELECT * FROM ingress_activity")
        ]
        stage.ledger.secrets_found = _find_secrets(stage.home.root)
        stage.ledger.integrity = stage.sql("PRAGMA integrity_check")[0]["integrity_check"]
        # For whoever looks into a run that has failed.
        (folder / "ledger.pickle").write_bytes(pickle.dumps(stage.ledger))
        return _judge(stage)


def is_noticed(folder, sabotage):
    """A fault may miss: a worker that is frozen with the write lock keeps its leases from lapsing."""
    steps, rule = CAUGHT_BY[SABOTAGES[sabotage]]
    for seed in range(4):
        (own := folder / f"{sabotage}-{seed}").mkdir()
        if rule in {violation.rule for violation in run(own, seed, steps, sabotage).violations}:
            return True
    return False


def _await_calm(stage, talking):
    """Customers tap for what is waiting. Whatever is unfinished after this is for the checker to report."""
    give_up_at = now() + _CALM_SECONDS
    while now() < give_up_at:
        silent = all(thread.done() for thread in talking)
        counts = {row["status"]: row["events"] for row in stage.sql("SELECT * FROM ingress_counts")}
        waiting = {row["conversation"] for row in stage.sql(_WAITING_FOR_A_TAP)}
        if silent and not any(counts[status] for status in _UNFINISHED):
            if not waiting and not stage.sql("SELECT 1 FROM ingress_copies LIMIT 1"):
                break
            for chat in stage.chats:
                if chat.id in waiting:
                    senders.tap(stage, chat)
        # Spares the wait for a backoff, and for a card that LINE never showed to lapse.
        stage.advance(5)
        time.sleep(0.2)
    # A rerun that the operator asks for at this moment would be left half done.
    stage.closing.set()


def _await_alerts(stage):
    """Let the alerts' windows and throttles run out, and erasure catch up."""
    give_up_at = now() + _CALM_SECONDS / 3
    while now() < give_up_at and stage.sql(_STILL_TO_DO):
        stage.step_clock(601)
        time.sleep(0.5)


def _find_secrets(home):
    found = {}
    for file in filter(Path.is_file, home.rglob("*")):
        for secret in set(re.findall(rb"secret_m\d+x\d+_", file.read_bytes())):
            found.setdefault(secret.decode(), []).append(file.name)
    return found


def list_all(stage):
    listed, older = {}, ()
    while events := stage.json("ops", "channel-ingress", "list", *older)["events"]:
        listed |= {event["id"]: event for event in events}
        older = ("--before-seq", str(events[-1]["seq"]))
    return listed


def _judge(stage):
    ledger, counts = stage.ledger, stage.counts
    counts["messages only in an inbox that a restore replaced"] = len(ledger.messages)
    ledger.drop_forgotten()
    counts["messages only in an inbox that a restore replaced"] -= len(ledger.messages)
    counts.update({"alerts received": len(ledger.alerts), "copies received": len(ledger.copies)})
    counts.update(f"parked as {reason}" for reasons in ledger.parkings.values() for reason in reasons)
    checker = CustomerChecker(ledger)
    acknowledged = [message for message in ledger.messages.values() if message.acknowledged]
    counts.update({"messages acknowledged": len(acknowledged), "turns": len(ledger.turns)})
    counts.update(f"messages {checker.fate(message) or 'LOST'}" for message in acknowledged)
    counts.update(f"turns of {turn.employee}" for turn in ledger.turns)
    counts.update(f"LINE accepted a {sent.via}" for sent in stage.line.sent)
    log = stage.whole_log
    for name in ("lease_lost", "process_hung", "inbox_unavailable", "reason=awaiting_pickup"):
        counts[f"logged {name}"] = log.count(f" {name}")
    return Result(checker.violations() + own_faults(log), counts)


def own_faults(log):
    return [Violation("own_fault", line) for line in _OWN_FAULTS.findall(log) if not _STORAGE.match(line)]
