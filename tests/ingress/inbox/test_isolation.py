"""One bad event is parked alone."""

import pytest

from ingress.inbox import events, isolation, updates
from ingress.inbox.storage.connection import Inbox
from simulator.line import Fault
from tests.operating import OPS, park
from tests.service import wait_for

DAMAGE = {
    "not JSON": "UPDATE ingress_payload SET event = CAST(substr(event, 2) AS BLOB) WHERE seq = ?",
    "not an event": "UPDATE ingress_payload SET event = CAST('[1]' AS BLOB) WHERE seq = ?",
    "not UTF-8": "UPDATE ingress_events SET kind = CAST(x'f4657874' AS TEXT) WHERE seq = ?",
}


def waiting(service, *said):
    service.switch(line_paused=True)
    service.start().post(*said)
    service.wait_for_snapshot(said[-1])
    return [service.row(event)["seq"] for event in said]


def state(service, seq):
    (row,) = service.sql("SELECT status, reason FROM ingress_events WHERE seq = ?", seq)
    return row["status"], row["reason"]


@pytest.mark.parametrize("with_snapshot", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_event_parks_and_every_other_is_answered(service, line, user, damage, with_snapshot):
    bad, good = line.text(line.user(), "bad"), line.text(user, "good")
    seq, _ = waiting(service, bad, good)
    service.sql(DAMAGE[damage], seq)
    if not with_snapshot:
        service.sql("UPDATE ingress_events SET snapshot = NULL")
    service.switch(line_paused=False)
    service.wait(good, "completed")
    assert state(service, seq) == ("failed_before_dispatch", "event_damaged")
    assert "close" in service.json(*OPS, "show", service.id_of(bad))["actions"]


def test_a_damaged_message_ends_a_merge_and_costs_no_other(service, line, user):
    said = [line.text(user, text) for text in ("one", "two", "three", "four")]
    seqs = waiting(service, *said)
    service.sql(DAMAGE["not JSON"], seqs[2])
    service.switch(line_paused=False)
    service.wait(said[3], "completed")
    assert line.texts(user)[0].endswith("1. one\n2. two") and line.texts(user)[1:] == ["four"]
    assert state(service, seqs[2]) == ("failed_before_dispatch", "event_damaged")


def test_a_damaged_saved_answer_is_never_sent(service, line, user):
    line.fail("reply", Fault(status=429), times=None)
    event = service.start().say(user, "hi")
    service.wait(event, "ready", "delivery_retry")
    service.switch(line_paused=True)
    wait_for(lambda: service.row(event)["retry_at"] is None and service.row(event)["status"] == "ready")
    service.sql("UPDATE ingress_answers SET content = CAST('{\"mesages\": []}' AS BLOB)")
    line.heal()
    service.switch(line_paused=False)
    service.wait(event, "uncertain", "event_damaged")
    assert service.json(*OPS, "show", service.id_of(event))["actions"] == ["close", "rerun"]


def test_a_step_that_fails_halfway_leaves_nothing_of_itself(service, line):
    def step(seq):
        updates.amend(inbox, events.get(inbox, seq), agent="changed")
        return 1 / (seq - 2)

    with Inbox(service.home) as inbox:
        park(inbox, line, "ready", None, count=3)
        with inbox.transaction():
            assert isolation.for_each(inbox, [1, 2, 3], step) == [-1, 1]
    rows = service.sql("SELECT agent, reason FROM ingress_events ORDER BY seq")
    assert [tuple(row.values()) for row in rows] == [
        ("changed", None),
        (None, "internal_error"),
        ("changed", None),
    ]
