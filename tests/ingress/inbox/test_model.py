"""The inbox against a small model of it, and what its statements cost."""

import tempfile
from contextlib import suppress
from pathlib import Path

import apsw
import orjson
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from ingress.inbox import answers, attempts, claims, events, intake, merging, recovery, runs
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Stale
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import MIGRATIONS, Inbox
from ingress.line.webhook import LineEvent
from ingress.platform import clock, sqlite
from ingress.platform.home import Home
from tests.operating import force

BLOCKING = ("ready", "dispatching", "uncertain")
OUTCOMES = {
    "completed": Outcome(Status.COMPLETED),
    "undelivered": Outcome(Status.UNDELIVERED, Reason.TURN_FAILED),
    "ready": Outcome(Status.READY, Reason.RUNTIME_UNAVAILABLE, turn_started=False),
}


def accept(inbox, *messages):
    """Each message is a conversation and an id."""
    fields = [{"webhookEventId": str(name), "source": {"userId": chat}} for chat, name in messages]
    stored = [(LineEvent(one), orjson.dumps(one)) for one in fields]
    intake.accept(inbox, intake.Envelope("account", stored, "credential", clock.now()))
    inbox.db.execute(
        "UPDATE ingress_events SET snapshot = 's', agent = 'a'"
        " WHERE snapshot IS NULL AND status = 'ready' AND held_for IS NULL"
    )


class InboxMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.inbox = Inbox(Home(Path(self.folder.name)))
        self.inbox.db.pragma("synchronous", "OFF")
        # The model, by seq: conversation, state, and how many more times it may run.
        self.names, self.chat, self.status, self.may_run, self.leader = set(), {}, {}, {}, {}
        self.saved, self.held, self.stale, self.lease = set(), {}, [], 0

    def teardown(self):
        self.inbox.close()
        self.folder.cleanup()

    def due(self):
        """By the specification's ordering rule, and one turn at a time."""
        first = {}
        for seq in sorted(self.status, reverse=True):
            if self.status[seq] in BLOCKING:
                first[self.chat[seq]] = seq
        busy = {self.chat[seq] for seq in self.held}
        return sorted(seq for chat, seq in first.items() if self.status[seq] == "ready" and chat not in busy)

    @rule(
        messages=st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 15)), min_size=1, max_size=4),
        fails=st.booleans(),
    )
    def webhook(self, messages, fails):
        with suppress(ZeroDivisionError), self.inbox.transaction():
            accept(self.inbox, *messages)
            1 / (not fails)
        for chat, name in [] if fails else messages:
            if name not in self.names:
                self.names.add(name)
                (seq,) = {event.seq for event in events.select(self.inbox, "LIMIT ?", len(self.names))} - set(
                    self.chat
                )
                self.chat[seq], self.status[seq], self.may_run[seq] = chat, "ready", 1

    @precondition(lambda self: self.due())
    @rule(merge=st.booleans())
    def claim(self, merge):
        self.lease += 1
        with self.inbox.transaction():
            event, payload, saved = claims.load(self.inbox, *claims.claimable(self.inbox, "ordinary", 1))
            if merge and not (saved or event.run_action):
                event, _ = merging.merge(
                    self.inbox, event, payload, list(merging.waiting_behind(self.inbox, event, 4))
                )
            self.held[event.seq] = attempts.begin(self.inbox, event, Status.DISPATCHING, self.lease)
        assert bool(saved) == (event.seq in self.saved)
        self.status[event.seq] = "dispatching"
        for follower in merging.merged_into(self.inbox, event.seq):
            if follower.seq not in self.leader:
                between = [
                    seq
                    for seq in self.chat
                    if event.seq < seq < follower.seq and self.chat[seq] == self.chat[event.seq]
                ]
                assert self.chat[follower.seq] == self.chat[event.seq] and self.may_run[follower.seq] == 1
                assert not any(self.status[seq] in BLOCKING for seq in between)
                self.status[follower.seq], self.leader[follower.seq] = "merged", event.seq
        if not saved:
            self.may_run[event.seq] -= 1
            assert self.may_run[event.seq] == 0

    @precondition(lambda self: self.held)
    @rule(data=st.data(), end=st.sampled_from(["completed", "undelivered", "unavailable", "save", "crash"]))
    def go_on(self, data, end):
        event = self.held[seq := data.draw(st.sampled_from(sorted(self.held)))]
        with self.inbox.transaction():
            if end == "save":
                answers.put(self.inbox, Answer.of(event, "token", {"messages": []}))
                self.saved.add(seq)
                return
            if end == "crash":
                recovery.recover(self.inbox, [held.lease for held in self.held.values() if held is not event])
                self.status[seq] = "ready" if seq in self.saved else "uncertain"
            elif end == "unavailable" and seq not in self.saved:
                attempts.record(self.inbox, event, OUTCOMES["ready"])
                self.status[seq], self.may_run[seq] = "ready", 1
                for follower in [
                    one for one, leader in self.leader.items() if leader == seq and not event.run_action
                ]:
                    self.status[follower] = "ready"
                    del self.leader[follower]
            else:
                self.status[seq] = "completed" if end == "completed" else "undelivered"
                attempts.record(self.inbox, event, OUTCOMES[self.status[seq]])
        self.stale.append(self.held.pop(seq))

    @precondition(lambda self: {"uncertain", "undelivered"} & set(self.status.values()))
    @rule(data=st.data(), action=st.sampled_from(["close", "rerun"]))
    def operator(self, data, action):
        seq = data.draw(
            st.sampled_from([seq for seq, now in self.status.items() if now in ("uncertain", "undelivered")])
        )
        with self.inbox.transaction():
            act = runs.close if action == "close" else runs.requeue
            act(self.inbox, events.get(self.inbox, seq), runs.Consent(action, "admin", "note"))
        self.saved.discard(seq)
        self.status[seq], self.may_run[seq] = ("closed", 0) if action == "close" else ("ready", 1)

    @precondition(lambda self: self.stale)
    @rule(data=st.data())
    def stale_worker(self, data):
        event, before = data.draw(st.sampled_from(self.stale)), self.inbox.db.serialize("main")
        for write in (
            lambda: attempts.record(self.inbox, event, OUTCOMES["completed"]),
            lambda: attempts.record(self.inbox, event, OUTCOMES["ready"]),
            lambda: events.require_current(self.inbox, event),
        ):
            with pytest.raises(Stale), self.inbox.transaction():
                write()
        assert self.inbox.db.serialize("main") == before

    @invariant()
    def agrees(self):
        db = self.inbox.db
        assert dict(db.execute("SELECT seq, status FROM ingress_events")) == self.status
        assert sorted(claims.claimable(self.inbox, "ordinary", 99)) == self.due()
        counted = dict(db.execute("SELECT status, count(*) FROM ingress_events GROUP BY status"))
        assert dict(db.execute("SELECT * FROM ingress_counts WHERE events")) == counted
        live = {seq for seq, status in self.status.items() if status not in ("completed", "closed", "merged")}
        assert {seq for (seq,) in db.execute("SELECT seq FROM ingress_payload")} == live


TestInbox = InboxMachine.TestCase
TestInbox.settings = settings(max_examples=60, stateful_step_count=50)


def test_an_event_costs_the_same_behind_any_number_of_blocked_ones(tmp_path):
    def instructions(inbox, name):
        counted = []
        inbox.db.set_progress_handler(lambda: bool(counted.append(1)), 1)
        with inbox.transaction():
            accept(inbox, ("blocked", f"{name}-behind"), ("free", name))
            event, payload, _ = claims.load(
                inbox, *claims.claimable(inbox, "ordinary", 2, *claims.waiting_agents(inbox, "ordinary"))
            )
            merging.merge(inbox, event, payload, list(merging.waiting_behind(inbox, event, 4)))
            event = attempts.begin(inbox, event, Status.DISPATCHING, 1)
            events.require_current(inbox, event)
            attempts.record(inbox, event, OUTCOMES["completed"])
            recovery.abandoned(inbox, [1])
            claims.any_backoff_over(inbox, 60)
            intake.due_for_snapshot(inbox, 10), intake.backing_off(inbox)
        inbox.db.set_progress_handler(None)
        return len(counted)

    with Inbox(Home(tmp_path)) as inbox:
        with inbox.transaction():
            accept(inbox, ("blocked", "first"), ("blocked", "second"))
            force(inbox, events.get(inbox, 1), "uncertain")
        instructions(inbox, "warm-up")
        few = instructions(inbox, "a")
        with inbox.transaction():
            accept(inbox, *(("blocked", number) for number in range(2000)))
        # So many statements have emptied the statement cache, and preparing them again would be counted too.
        instructions(inbox, "another warm-up")
        assert instructions(inbox, "b") < few * 1.05


def test_the_inbox_is_durable_and_erases(tmp_path):
    with Inbox(Home(tmp_path)) as inbox:
        names = ("journal_mode", "synchronous", "secure_delete", "busy_timeout", "user_version")
        assert [inbox.db.pragma(name) for name in names] == ["wal", 2, 1, 5000, len(MIGRATIONS)]


def test_a_migration_is_all_or_nothing_and_leaves_a_copy(tmp_path):
    path, first = tmp_path / "x.db", "CREATE TABLE t (a); INSERT INTO t VALUES (1);"
    sqlite.connect(path, [first]).close()
    with pytest.raises(apsw.SQLError):
        sqlite.connect(path, [first, "UPDATE t SET a = 5; nonsense"])
    upgraded = sqlite.connect(path, [first, "UPDATE t SET a = a + 1"])
    copy = sqlite.connect(tmp_path / "x.db.schema-1", [first])
    assert copy.pragma("journal_mode") == "wal"
    assert [db.execute("SELECT a FROM t").get for db in (upgraded, copy)] == [2, 1]
