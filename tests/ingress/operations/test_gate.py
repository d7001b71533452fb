"""The rules of the approval gate."""

import pytest

from ingress.inbox import events
from ingress.operations import actions, approvals, gate
from ingress.operations.gated_commands import ResolveBatch, ResolveOne
from ingress.operations.resolve import Filter
from ingress.platform.errors import Refused
from tests.operating import audited, force, park

BATCH = Filter("undelivered", None, 200)


class Terminal:
    def __init__(self, service, inbox, settings):
        self.service, self.inbox, self.settings = service, inbox, settings

    def run(self, what, action="close", note="why", receipt=None, started_at=None):
        """An approval's id, what was applied, or a refusal's code."""
        order = actions.order("en", action, note, True, receipt)
        try:
            what = getattr(what, "id", what)
            command = (ResolveBatch if isinstance(what, Filter) else ResolveOne)(self.settings, order, what)
            result = gate.attempt(self.inbox, "en", command, started_at or self.service.now())
        except Refused as error:
            return error.code
        return result.approval_id if isinstance(result, gate.Waiting) else result

    def decide(self, approval_id, approve=True):
        approvals.decide(self.inbox, self.settings, "admin@example.com", approval_id, approve)
        return approval_id

    def cards(self):
        return [card["id"] for card in approvals.pending(self.inbox, "en")]

    def touch(self, event):
        with self.inbox.transaction():
            force(self.inbox, events.get(self.inbox, event.seq), event.status, event.reason)


@pytest.fixture
def terminal(service, inbox, settings):
    return Terminal(service, inbox, settings)


@pytest.fixture
def event(inbox, line):
    return park(inbox, line, "undelivered", "turn_failed")


def test_only_the_same_command_uses_an_approval_and_only_once(terminal, inbox, line, event):
    asked = terminal.run(event, "rerun", receipt="r1")
    assert terminal.run(event.id[:12], "rerun", receipt="r1") == asked
    terminal.decide(asked)
    others = [
        terminal.run(event, "rerun", receipt="r2"),
        terminal.run(event, "rerun", note="other", receipt="r1"),
        terminal.run(event, "close", receipt="r1"),
        terminal.run(park(inbox, line, "undelivered", "turn_failed"), "rerun", receipt="r1"),
    ]
    assert terminal.cards() == others
    assert terminal.run(event, "rerun", receipt="r1")["status"] == "ready"
    terminal.touch(event)
    again = terminal.run(event, "rerun", receipt="r1")
    assert terminal.cards() == [others[-1], again] and again != asked


def test_an_approval_lasts_thirty_minutes_from_the_decision(service, terminal, event):
    asked = terminal.run(event)
    service.advance(3000)
    terminal.decide(asked)
    service.advance(1801)
    again = terminal.run(event)
    assert [asked] != [again] == terminal.cards()
    terminal.decide(again)
    service.advance(1790)
    assert terminal.run(event)["status"] == "closed"


def test_a_change_of_state_withdraws_a_card_and_voids_an_approval(terminal, event):
    first = terminal.run(event)
    terminal.touch(event)
    assert terminal.cards() == []
    with pytest.raises(Refused, match="withdrawn"):
        terminal.decide(first)
    second = terminal.decide(terminal.run(event))
    terminal.touch(event)
    third = terminal.run(event)
    assert len({first, second, third}) == 3 and terminal.cards() == [third]


def test_a_denial_is_final_and_is_told_to_each_waiting_terminal(service, terminal, event):
    began = service.now()
    denied = terminal.decide(terminal.run(event), approve=False)
    with pytest.raises(Refused, match="denied"):
        terminal.decide(denied)
    assert [terminal.run(event, started_at=began) for _ in range(2)] == ["approval_denied"] * 2
    assert [terminal.run(event)] == terminal.cards()


def test_the_caps_of_three_and_twenty(terminal, inbox, line, event):
    asked = [terminal.run(event, note=f"note {number}") for number in range(4)]
    assert asked.pop() == "too_many_for_event"
    asked += map(terminal.run, others := park(inbox, line, "uncertain", "worker_lost", count=18))
    assert asked.pop() == "too_many_pending"
    assert terminal.cards() == asked and terminal.run(event, note="note 0") == asked[0]
    terminal.touch(event)
    assert terminal.run(others[-1]) in terminal.cards()


@pytest.mark.parametrize("batch", [False, True])
def test_two_pushes_an_hour(service, terminal, event, batch):
    for seconds in (0, 0, 3500, 101):
        service.advance(seconds)
        terminal.touch(event)
        terminal.run(BATCH if batch else event)
    rows = service.sql("SELECT id, push FROM ingress_approvals ORDER BY created_at")
    assert [row["push"] for row in rows] == ["due", "due", "suppressed", "due"]
    (entry,) = audited(service, "channel_ingress_approval_push_suppressed")
    assert entry["details"] == {"approval_id": rows[2]["id"]}


def test_a_batch_card_is_rebuilt_and_then_bound_to_its_events(terminal, inbox, line, event):
    first = terminal.run(BATCH)
    second_event = park(inbox, line, "undelivered", "push_rejected")
    second = terminal.run(BATCH)
    assert [first] != [second] == terminal.cards()
    terminal.decide(second)
    assert terminal.run(BATCH._replace(reason="turn_failed")) in terminal.cards()
    terminal.touch(event)
    park(inbox, line, "undelivered", "turn_failed")
    assert terminal.run(BATCH) == {"applied": [second_event.id], "skipped_changed": [event.id], "failed": []}


def test_a_second_terminal_asks_for_nothing_though_events_are_left(service, terminal, inbox, line):
    park(inbox, line, "undelivered", "turn_failed", count=2)
    terminal.decide(terminal.run(one := BATCH._replace(limit=1)))
    began = service.now()
    assert len(terminal.run(one, started_at=began)["applied"]) == 1
    assert (terminal.run(one, started_at=began), terminal.cards()) == ("approval_used", [])


def test_the_rules_are_checked_again_when_an_approval_is_used(service, terminal, event):
    terminal.decide(terminal.run(event, "rerun"))
    terminal.decide(terminal.run(BATCH, "rerun"))
    service.switch(line_late_reply="fail")
    service.advance(61)
    assert terminal.run(event, "rerun") == "late_reply_refused"
    assert [one["code"] for one in terminal.run(BATCH, "rerun")["failed"]] == ["late_reply_refused"]
    assert terminal.run(BATCH, "rerun") == "nothing_selected"
