"""An employee is paused when its answer is ready to go."""

from ingress.routing.intent import PICKUP_DATA
from tests.service import wait_for


def test_the_answer_waits_for_the_employee_and_needs_no_operator(service, line, user):
    service.scripted()
    event = service.start().say(user, "hold:one")
    wait_for(service.turns)
    service.employee(agent={"status": "paused"})
    service.open_gate("one")
    service.wait(event, "ready", "employee_paused")
    wait_for(lambda: service.row(event)["held_for"])
    assert not line.texts(user)
    service.employee(agent={"status": "active"})
    service.wait(event, "completed")
    assert (line.texts(user), service.turns()) == (["re: hold:one"], ["hold:one"])


def test_an_answer_that_waits_for_a_token_goes_on_waiting(service, line, user):
    line.quota = 0
    event = service.start().say(user, "late", age=90)
    service.wait(event, "undelivered", "push_quota_exceeded")
    service.employee(agent={"status": "paused"})
    service.wait(service.post(line.postback(user, PICKUP_DATA)), "completed")
    service.employee(agent={"status": "active"})
    service.ask(user, "again")
    assert line.texts(user)[-2:] == ["late", "again"]
