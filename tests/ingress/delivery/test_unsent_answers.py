"""An unsend that meets a saved answer which LINE has not yet taken."""

import threading

import pytest

from simulator.line import Fault
from tests.service import wait_for


def test_an_answer_that_waits_for_its_next_try_is_erased(service, line, user):
    line.fail("reply", Fault(status=429, hold=(release := threading.Event())))
    message = service.start().say(user, "regretted")
    line.wait(lambda: line.calls)
    # The pause keeps the next try from starting before the unsend has arrived.
    service.switch(line_paused=True)
    release.set()
    service.wait(message, "ready", "delivery_retry")
    service.post(line.unsend(message))
    service.switch(line_paused=False)
    service.ask(user, "next")
    assert (line.texts(user), service.row(message)["reason"]) == (["next"], "unsent")
    wait_for(lambda: not service.stored("regretted"))


@pytest.mark.parametrize(("status", "text"), [(429, "Too many requests"), (400, "Invalid reply token")])
def test_an_answer_that_line_turns_away_after_the_unsend_is_not_tried_again(
    service, line, user, status, text
):
    line.fail("reply", Fault(status=status, message=text, hold=(release := threading.Event())))
    message = service.start().say(user, "regretted")
    line.wait(lambda: line.calls)
    service.post(line.unsend(message))
    release.set()
    service.ask(user, "next")
    assert (line.texts(user), service.row(message)["status"]) == (["next"], "closed")
    wait_for(lambda: not service.stored("regretted"))


def test_the_answer_of_a_turn_that_outlasts_the_unsend_gets_no_second_try(service, line, user):
    service.scripted()
    line.fail("reply", Fault(status=429))
    kept, regretted = line.text(user, "kept"), line.text(user, "regretted hold:go")
    service.start().post(kept, regretted)
    wait_for(service.turns)
    service.post(line.unsend(regretted))
    service.open_gate("go")
    service.wait(kept, "undelivered", "unsent", timeout=10)
    wait_for(lambda: not service.stored("regretted"))
    assert line.sent == []
