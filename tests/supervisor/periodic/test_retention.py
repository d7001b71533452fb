"""The 24 hour rule, retention_days, and unsend."""

from simulator.line import Fault
from tests.service import wait_for

DAY = 86400


def payloads(service):
    return len(service.sql("SELECT seq FROM ingress_payload UNION ALL SELECT seq FROM ingress_answers"))


def test_payloads_and_answers_go_after_a_day_even_while_disabled(service, line, user):
    line.fail("reply", Fault(status=400))
    undelivered = service.start().say(user, "refused text")
    service.wait(undelivered, "undelivered")
    service.switch(line_paused=True)
    waiting = service.say(user, "waiting text")
    service.wait_for_snapshot(waiting)
    service.stop()
    service.switch(line_enabled=False)
    service.advance(DAY - 100)
    service.start().stop()
    assert payloads(service) == 3
    service.advance(200)
    service.start().wait(waiting, "quarantined", "payload_retention_expired")
    assert (payloads(service), service.row(undelivered)["status"]) == (0, "undelivered")
    wait_for(lambda: not service.stored("refused text") and not service.stored("waiting text"))


def test_retention_deletes_what_is_over_and_keeps_what_blocks(service, line):
    service.scripted()
    service.switch(retention_days=2)
    service.start()
    user = line.user()
    service.post(line.text(user, "one"), merged := line.text(user, "two"))
    service.wait(merged, "merged")
    service.wait(service.say(user, "fail"), "undelivered")
    uncertain = service.say(line.user(), "hold:never")
    service.wait(uncertain, "dispatching")
    service.signal("worker")
    service.wait(uncertain, "uncertain")
    service.advance(DAY)
    recent = service.say(line.user(), "recent")
    service.wait(recent, "completed")
    service.stop()
    service.advance(DAY + 100)
    service.start()
    wait_for(lambda: len(service.sql("SELECT seq FROM ingress_events")) == 2)
    assert service.row(uncertain) and service.row(recent)
    assert len(service.sql("SELECT seq FROM ingress_attempts")) == 2
    assert any("reason=retention_closed" in line for line in service.logged("event_closed"))
    counts = service.sql("SELECT * FROM ingress_counts WHERE events")
    assert counts == [{"status": "completed", "events": 1}, {"status": "uncertain", "events": 1}]


def test_an_unsend_closes_a_waiting_message(service, line, user):
    service.scripted()
    service.start().say(user, "hold:first")
    wait_for(service.turns)
    regretted, kept = service.say(user, "regretted"), service.say(user, "kept")
    service.post(line.unsend(regretted))
    service.wait(regretted, "closed", "unsent")
    wait_for(lambda: not service.stored("regretted"))
    service.open_gate("first")
    service.wait(kept, "completed")
    assert service.turns() == ["hold:first", "kept"]


def test_an_unsend_that_overtakes_its_message_still_erases_it(service, line, user):
    regretted = line.text(user, "regretted")
    service.start().post(line.unsend(regretted))
    service.wait(service.post(regretted), "closed", "unsent")
    assert line.sent == []


def test_an_unsend_from_another_chat_erases_nothing(service, line, user):
    service.switch(line_paused=True)
    message = service.start().say(user, "mine")
    service.post(line.unsend(message) | {"source": {"type": "user", "userId": line.user()}})
    service.switch(line_paused=False)
    service.wait(message, "completed")


def test_an_unsend_erases_a_merged_copy_and_lets_the_turn_finish(service, line, user):
    service.scripted()
    leader, regretted = line.text(user, "first"), line.text(user, "regretted hold:merged")
    service.start().post(leader, regretted)
    wait_for(service.turns)
    assert service.stored("regretted")
    service.post(line.unsend(regretted))
    wait_for(lambda: not service.stored("regretted"))
    service.open_gate("merged")
    service.wait(leader, "completed")


def test_an_unsend_erases_a_saved_answer_that_may_quote_it(service, line, user):
    line.fail("reply", Fault(status=400))
    message = service.start().say(user, "regretted")
    service.wait(message, "undelivered")
    service.post(line.unsend(message))
    wait_for(lambda: not service.stored("regretted"))
