"""One run: load and faults, then calm until nothing more moves, then the verdict."""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ingress.operations.users import Users
from tests.chaos import admin, senders
from tests.chaos.checker import Checker, Violation
from tests.chaos.faults import Faults
from tests.chaos.ledger import now
from tests.chaos.stage import Stage
from tests.service import wait_for

_UNFINISHED = ("ready", "claimed", "dispatching", "uncertain", "quarantined")
_CALM_SECONDS = 60
# The faults begin once there is load for them to hit.
_WARM_ANSWERS = 100
# The service survives these, but each is a fault in its code.
_OWN_FAULTS = re.compile(r"Traceback.*|\b(?:job|task|duty|claim|snapshot|request|process)_failed .*")
# Unless it only reports that a database is on a bad disk or locked, as it then is.
_STORAGE = re.compile(r'(duty|process)_failed .*error="(\S+ cannot be opened|(IO|Full|Busy)Error)')


class Result(NamedTuple):
    violations: list
    counts: Counter


def run(folder, seed, steps, sabotage=None):
    with Stage(folder, seed, sabotage) as stage, ThreadPoolExecutor(len(stage.chats) + 1) as threads:
        with Users(stage.home) as users:
            users.add(admin.EMAIL, admin.PASSWORD)
        began, enough = now(), threading.Event()
        faults = Faults(stage.start(), began)
        try:
            working = threads.submit(admin.Operator(stage).work)
            talking = [threads.submit(senders.talk, stage, n, enough) for n in range(len(stage.chats))]
            wait_for(lambda: len(stage.ledger.shown) >= _WARM_ANSWERS)
            faults.inflict(steps)
            faults.heal()
            enough.set()
            _await_calm(stage, talking)
        finally:
            faults.heal()
            enough.set()
            stage.closing.set()
        for thread in (working, *talking):
            thread.result()
        stage.stop()
        stage.ledger.listed = list_all(stage)
        stage.ledger.integrity = stage.sql("PRAGMA integrity_check")[0]["integrity_check"]
        return _judge(stage)


def _await_calm(stage, talking):
    """Whatever is still unfinished after this is for the checker to report."""
    give_up_at = now() + _CALM_SECONDS
    while now() < give_up_at:
        silent = all(thread.done() for thread in talking)
        counts = {row["status"]: row["events"] for row in stage.sql("SELECT * FROM ingress_counts")}
        if silent and not any(counts[status] for status in _UNFINISHED):
            break
        # Spares the wait for a backoff.
        stage.advance(2)
        time.sleep(0.2)
    # A rerun that the operator asks for at this moment would be left half done.
    stage.closing.set()


def list_all(stage):
    listed, older = {}, ()
    while events := stage.json("ops", "channel-ingress", "list", *older)["events"]:
        listed |= {event["id"]: event for event in events}
        older = ("--before-seq", str(events[-1]["seq"]))
    return listed


def _judge(stage):
    ledger, counts = stage.ledger, stage.counts
    checker = Checker(ledger)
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
