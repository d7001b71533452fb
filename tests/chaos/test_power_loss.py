"""The gateway's, the worker's and the scheduler's own code, in one process, on a disk that fails."""

import asyncio
import random
from contextlib import contextmanager, suppress

import apsw
import pytest

from gateway.public.acceptance import Acceptance
from ingress.config.settings import Settings
from ingress.delivery import sender
from ingress.inbox import credentials, events, runs
from ingress.inbox.storage import writer
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.platform import sqlite
from ingress.platform.registry import ProcessRegistry
from ingress.process import Process, ProcessContext
from supervisor.periodic import dispatch
from tests.chaos.checker import Violation, check
from tests.chaos.ledger import TAG, Act, Authority, Ledger, Message, Shown, Turn, now
from tests.chaos.volatile_disk import VolatileDisk
from workers import running_turn
from workers.worker import Worker

_PATIENCE_SECONDS = 20


class Scenario:
    """Two chats in one envelope, answered by Reply; then two late messages, merged and answered by Push."""

    def __init__(self, service, disk, empty_inbox):
        self.service, self.line, self.disk, self.empty_inbox = service, service.line, disk, empty_inbox
        self.settings = Settings(service.home)
        # Plays a customer who asks for staff and then writes again, in place of the above.
        self.for_staff = False

    def play(self, fail_at=None, survives=None):
        """The violations. With `survives`, the failure is a power cut, and the service then starts again."""
        for file in self.service.home.root.glob("channel_ingress.db*"):
            file.unlink()
        self.service.home.inbox.write_bytes(self.empty_inbox)
        self.ledger, already_sent = Ledger(), len(self.line.sent)
        ann, bob = self.line.user(), self.line.user()
        self.unacknowledged = [
            [self._message(ann, "m0x0"), self._message(bob, "m1x0")],
            [self._message(ann, "m0x1", age=90), self._message(ann, "m0x2", age=90)],
        ]
        if self.for_staff:
            self.ledger.messages.clear()
            self.ledger.asked_for_staff[ann] = now()
            self.unacknowledged = [[self._message(ann, "m0x0", words=" human")], [self._message(ann, "m0x1")]]
        self.disk.switch_on(fail_at, for_good=bool(survives))
        self._live()
        if self.disk.dead:
            self.disk.lose_power(survives)
            self.disk.switch_on()
            self._live()
        for sent in self.line.sent[already_sent:]:
            self.ledger.shown += [Shown(sent.to, text, sent.reply_token, now()) for text in sent.texts]
        self.operations, self.syncs = self.disk.operations, self.disk.syncs
        self.disk.switch_on()
        with Inbox(self.service.home, read_only=True) as inbox:
            self.ledger.listed = {event.id: event._asdict() for event in events.select(inbox, "")}
            self.ledger.integrity = inbox.db.pragma("integrity_check")
            missing = list(self._missing_rows(inbox))
        return check(self.ledger) + missing

    def _missing_rows(self, inbox):
        """What is stored beside an event must be as safe as the event itself."""
        for event in events.select(inbox, "WHERE kind = 'text'"):
            for table in ("ingress_copies", "ingress_kept"):
                rows = inbox.db.execute(f"SELECT count(*) FROM {table} WHERE seq = ?", (event.seq,)).get
                if rows != 1:
                    yield Violation(table, f"event {event.seq} has {rows} rows")

    def turn(self, turn):
        self.ledger.turns.append(Turn("assistant", TAG.findall(turn.text), 1, now(), now()))
        return f"turn {len(self.ledger.turns) - 1} part 0"

    def _message(self, user, tag, age=0, words=""):
        event, ledger = self.line.text(user, tag + words, age=age), self.ledger
        ledger.authorities[user] = [Authority("assistant", 1, 0)]
        position, ingress_id = len(ledger.messages), self.service.id_of(event)
        ledger.messages[tag] = Message(tag, user, position, ingress_id, event["replyToken"], now())
        return event

    def _live(self):
        asyncio.run(self._serve())
        # Closing checkpoints, and goes through even if the disk fails under it.
        with suppress(apsw.IOError):
            self._process.inbox.db.close()
        self._process.inbox.close()

    async def _serve(self):
        registry = ProcessRegistry(["worker-1", "scheduler"])
        self._process = process = Process(
            ProcessContext(self.settings, registry, registry.entries["worker-1"])
        )
        acceptance, working = (
            Acceptance.into_inbox(process),
            asyncio.create_task(Worker(process, "ordinary").run()),
        )
        give_up_at = now() + _PATIENCE_SECONDS
        self._start(process)
        while not self.disk.dead and now() < give_up_at:
            if await self._is_busy(process):
                with suppress(Unavailable):
                    await dispatch.recover_and_wake(process)
                    await self._rerun_uncertain(process)
                await asyncio.sleep(0)
            elif self.unacknowledged:
                process.inbox.checkpoint()
                await self._post(acceptance)
            else:
                break
        working.cancel()

    def _start(self, process):
        """For a scenario that adds to each start of the service."""

    async def _is_busy(self, process):
        """A scenario that needs more of the service's periodic tasks runs them here."""
        return bool(events.select(process.inbox, "WHERE blocking"))

    async def _post(self, acceptance):
        body, headers = self.line.envelope(*self.unacknowledged[0])
        if (await acceptance.accept(body, headers["X-Line-Signature"])).outcome in ("accepted", "duplicate"):
            for event in self.unacknowledged.pop(0):
                self.ledger.messages[event["message"]["text"].split()[0]].acknowledged = True

    async def _rerun_uncertain(self, process):
        for event in events.select(process.inbox, "WHERE status = 'uncertain'"):
            self.ledger.acts[event.id].setdefault(event.revision, Act("rerun", now(), duplicate_risk=True))
            consent = runs.Consent("rerun", "operator", "power loss", confirmed_duplicate_risk=True)
            await process.writer.submit(lambda inbox, e=event, c=consent: runs.requeue(inbox, e, c))


def at_once(function, *arguments):
    """In place of a thread, so that the Nth write is the same one every time."""
    done = asyncio.get_running_loop().create_future()
    done.set_result(function(*arguments))
    return done


@contextmanager
def rehearsed(kind, service, monkeypatch):
    """A scenario of that class, which has been played once without a failure."""
    service.switch(line_worker_slots=2, keep_payload_days=1)
    service.configure(channels={"line": {"copies": [{"name": "crm", "url": service.line.url}]}})
    service.employee(handover={"keywords": ["human"]})
    with Inbox(service.home) as inbox, inbox.transaction():
        credentials.record(
            inbox, Settings(service.home).latest().accounts.usable[0], service.line.destination
        )
    scenario = kind(service, disk := VolatileDisk(), service.home.inbox.read_bytes())
    monkeypatch.setattr(running_turn, "_call", scenario.turn)
    monkeypatch.setattr(running_turn, "run_in_thread", at_once)
    monkeypatch.setattr(sender, "run_in_thread", at_once)
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(dispatch, "_SNAPSHOT_GRACE_SECONDS", 0)
    try:
        assert scenario.play() == []
        scenario.every_operation = range(1, scenario.operations + 1)
        yield scenario
    finally:
        disk.unregister()


@pytest.fixture
def scenario(service, monkeypatch):
    with rehearsed(Scenario, service, monkeypatch) as scenario:
        assert [sent.via for sent in service.line.sent] == ["reply", "reply", "push"]
        yield scenario


def stop_syncing_commits(monkeypatch):
    """The control: with `synchronous = NORMAL`, a power cut can undo a commit."""

    def connect_carelessly(*arguments, connect=sqlite.connect, **options):
        connection = connect(*arguments, **options)
        connection.pragma("synchronous", "NORMAL")
        return connection

    monkeypatch.setattr(sqlite, "connect", connect_carelessly)


def nothing():
    return False


def test_a_power_cut_at_any_write_loses_nothing_and_repeats_nothing(scenario):
    for number in scenario.every_operation:
        assert scenario.play(number, survives=nothing) == [], number


def test_nor_does_one_that_leaves_some_unsynced_sectors(scenario):
    dice = random.Random(0)
    for number in scenario.every_operation[::3]:
        share = dice.choice((0.5, 0.95, 1))
        assert scenario.play(number, survives=lambda share=share: dice.random() < share) == [], number


def test_after_any_one_failed_write_every_message_is_answered_by_its_one_turn(scenario):
    for number in scenario.every_operation:
        assert scenario.play(number) == [], number
        assert sorted(tag for turn in scenario.ledger.turns for tag in turn.tags) == sorted(
            scenario.ledger.messages
        )
        assert len(scenario.ledger.shown) == len(scenario.ledger.turns)


def test_a_handover_and_its_alert_are_kept_together_and_no_turn_starts(scenario):
    scenario.for_staff = True
    assert scenario.play() == []
    for number in range(1, scenario.operations + 1, 2):
        assert scenario.play(number, survives=nothing) == [], number
        assert not scenario.ledger.turns and len(scenario.ledger.shown) in (1, 2)
        assert len(scenario.ledger.shown) == 1 or any(scenario.ledger.acts.values()), number
        for table in ("ingress_handovers", "ingress_outbox"):
            assert len(scenario.service.sql(f"SELECT 1 FROM {table}")) == 1, (number, table)


def test_with_synchronous_normal_a_power_cut_loses_messages(scenario, monkeypatch):
    stop_syncing_commits(monkeypatch)
    broken = set()
    for number in scenario.every_operation[::5]:
        broken |= {violation.rule for violation in scenario.play(number, survives=nothing)}
    assert "lost" in broken
