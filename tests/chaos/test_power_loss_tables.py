"""Writes to every table that schema 2 added, with the power cut at every sync."""

import random
import re
import uuid
from contextlib import suppress
from types import SimpleNamespace

import apsw
import pytest

from ingress.config.copies import Subscription
from ingress.conversations import history
from ingress.conversations.message import Message
from ingress.conversations.transcripts import Transcripts
from ingress.inbox import (
    activity,
    alert_queue,
    answers,
    armed_calls,
    bots,
    chats,
    copies,
    credentials,
    edge_links,
    erasures,
    events,
    halts,
    handovers,
    intake,
    message_ids,
    outages,
    pairings,
    previous_texts,
    quotas,
    replays,
    snapshots,
    staff_messages,
    throttles,
    transitions,
)
from ingress.inbox.lifecycle import Reason
from ingress.inbox.outage_causes import Cause
from ingress.inbox.storage import connection
from ingress.line.webhook import LineEvent
from ingress.platform import clock
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from tests.chaos.test_power_loss import nothing, stop_syncing_commits
from tests.chaos.test_power_loss_upgrade import contents
from tests.chaos.volatile_disk import VolatileDisk

NOW = 1_800_000_000.0


def accept(inbox):
    fields = {"type": "message", "webhookEventId": "1", "source": {"userId": "Uann"}, "replyToken": "token"}
    event = LineEvent(fields | {"message": {"type": "text", "id": "7", "text": "hello"}})
    receivers = [Subscription("crm", frozenset(), frozenset())]
    account = SimpleNamespace(pair="pair", credential="secret", token="token")
    credentials.record(inbox, account, "Ushop")
    intake.accept(
        inbox, intake.Envelope("Ushop", [(event, event.dump())], "secret", NOW, "", receivers, True)
    )
    edge_links.set_epochs(inbox, {"secret": 1})
    pairings.issue(inbox)


def route(inbox):
    snapshot = snapshots.store(inbox, {"route": "assistant"})
    event = transitions.assign(
        inbox, events.get(inbox, 1), agent="assistant", called=False, snapshot=snapshot
    )
    edge_links.link(inbox, event, "secret")
    armed_calls.arm(inbox, event, "assistant")
    pairings.redeem(inbox, event.sender, "000000")
    chats.catch_up(inbox)
    copies.record_delivery(inbox, "crm", copies.due(inbox, "crm", NOW, 1))


def go_wrong(inbox):
    event = transitions.quarantine(inbox, events.get(inbox, 1), Reason.AUTHORIZATION_CHANGED)
    outages.begin(inbox, "assistant", outages.Problem(Cause.UNREACHABLE, "refused"), event)
    bots.note_no_reply(inbox, event)
    halts.halt(inbox, event.chat)
    answers.note_unsent(inbox, event)
    alert_queue.move_to_activity(inbox, alert_queue.due(inbox)[0], activity.add_alert(inbox, "parked"))
    throttles.start(inbox, 60, "alert")


def call_staff(inbox):
    event = events.get(inbox, 1)
    handovers.put(inbox, handovers.Handover(event.chat, 1, "keyword", NOW, NOW + 60, None, False))
    handovers.unblock_chat(inbox, event.chat)
    staff_messages.keep_token(inbox, event, "token")
    message_ids.add_sent(inbox, [("8", event.seq)])


def operate(inbox):
    scope = replays.bounded(inbox, replays.Scope(0, NOW + 1, None, None, None, asked_at=NOW))
    replays.list_more(inbox, replays.add(inbox, scope, "admin", "note"))
    previous_texts.store(inbox, "assistant", "SOUL.md", "before", "admin")
    quotas.store(inbox, "default", 200, 1)
    erasures.add(inbox, events.get(inbox, 1))


def write_inbox(home):
    """Yields when the database is ready, and after each commit."""
    with connection.Inbox(home) as inbox:
        if not edge_links.was_enabled(inbox):
            edge_links.prepare(inbox, True)
        yield
        for step in (accept, route, go_wrong, call_staff, operate):
            with inbox.transaction():
                step(inbox)
            yield


def write_history(home):
    with Transcripts(home) as record:
        record.recent("chat", "assistant", 1, 1)
        yield
        for number in "12":
            asked = Message("customer", f"question {number}", event=number, line_id=digest(number))
            record.record("chat", "assistant", [asked, Message("employee", "answer", event=number)])
            yield
        record.index_more()
        yield
        record.erase_messages(["1"])
        yield


class Writes:
    def __init__(self, write, home, path, disk):
        self._write, self._home, self._path, self._disk = write, home, path, disk
        next(preparing := write(home))
        preparing.close()
        self._empty = path.read_bytes()
        self.states = [contents(path) for _ in write(home)]
        self.survives(None, nothing)

    def survives(self, fail_at, sector_survives):
        """Whether every commit that returned is kept, and the one that was cut off is whole or absent."""
        for file in self._home.root.glob("*.db*"):
            file.unlink()
        self._path.write_bytes(self._empty)
        self._disk.switch_on(fail_at, for_good=True)
        done = 0
        with suppress(Refused, apsw.IOError):
            for number, _ in enumerate(self._write(self._home)):
                done = number
        self.operations, self.syncs = self._disk.operations, self._disk.syncs
        self._disk.lose_power(sector_survives)
        self._disk.switch_on()
        return contents(self._path) in self.states[done : done + 2]


@pytest.fixture
def disk(monkeypatch):
    # Every play must write the same rows.
    monkeypatch.setattr(clock, "now", lambda: NOW)
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=0))
    monkeypatch.setattr(pairings.secrets, "randbelow", lambda _: 0)
    monkeypatch.setattr(edge_links, "_enabled", set())
    disk = VolatileDisk()
    yield disk
    disk.unregister()


@pytest.mark.parametrize(
    ("write", "name", "migrations"),
    [(write_inbox, "inbox", connection.MIGRATIONS), (write_history, "sessions", history.MIGRATIONS)],
    ids=["inbox", "history"],
)
def test_each_commit_is_whole_and_kept_unless_it_is_not_synced(
    write, name, migrations, tmp_path, disk, monkeypatch
):
    home = Home(tmp_path)
    writes = Writes(write, home, getattr(home, name), disk)
    (_, _, empty), *later = writes.states
    written = {table for _, _, rows in later for table in rows if rows[table] != empty[table]}
    # A new table needs a write in this file.
    assert written >= set(re.findall(r"CREATE TABLE (\w+)", migrations[1]))

    dice = random.Random(0)
    for number in writes.syncs:
        for survives in (nothing, lambda: dice.random() < 0.9, lambda: True):
            assert writes.survives(number, survives), number

    stop_syncing_commits(monkeypatch)
    assert writes.survives(None, nothing)
    assert not all(writes.survives(number, nothing) for number in range(writes.operations, 0, -3))
