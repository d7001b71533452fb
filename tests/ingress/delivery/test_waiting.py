"""A customer who has to wait is told, and is answered in the end."""

import pytest

from simulator.line import Fault
from tests.operating import OPS, crash
from tests.service import wait_for

DOWN = {"provider": "openai_compat", "url": "http://127.0.0.1:9/v1"}


def notices(line, user):
    return [text for text in line.texts(user) if "cannot answer right now" in text]


def near_expiry(service, user, text="hi"):
    """A message whose token has eight seconds left."""
    service.wait_for_snapshot(event := service.say(user, text, age=52))
    return event


def test_a_customer_hears_once_that_the_runtime_is_down_and_then_gets_the_answer(service, line, user):
    service.employee(runtime=DOWN)
    first = service.start().say(user, "one")
    service.wait(first, "ready", "runtime_unavailable")
    assert line.sent == []
    service.approach_expiry(first)
    line.wait(lambda: notices(line, user))
    near_expiry(service, user, "two")
    near_expiry(service, other := line.user())
    line.wait(lambda: notices(line, other))
    assert [(sent.via, sent.to) for sent in line.sent] == [("reply", user), ("reply", other)]
    service.employee(runtime={"provider": "echo", "url": None})
    service.advance(61)
    service.wait(first, "completed")
    assert "one" in line.texts(user)[1]


def test_a_customer_hears_that_the_chat_is_blocked_even_under_a_changed_snapshot(service, line, user):
    service.switch(line_paused=True)
    service.start().wait_for_snapshot(event := service.say(user, "hi"))
    service.employee(capabilities={"denied_tools": ["Bash"]})
    service.switch(line_paused=False)
    assert service.wait(event, "quarantined")["detail"] == "changed: capabilities.denied_tools"
    service.approach_expiry(event)
    line.wait(lambda: notices(line, user))


def test_nothing_is_said_for_a_bot_for_an_ordinary_wait_or_under_fail(service, line, user):
    slow, told = line.user(), line.user()
    service.scripted()
    service.employee("bot", runtime=DOWN | {"provider": "webhook"})
    service.employee("model", runtime=DOWN)
    service.access(bindings={user: "bot", told: "model"})
    service.switch(line_worker_slots=4, line_late_reply="fail")
    service.start().wait(event := near_expiry(service, told), "ready", "runtime_unavailable")
    service.wait(near_expiry(service, user), "ready", "runtime_unavailable")
    service.wait(near_expiry(service, slow, "hold:never"), "dispatching")
    service.ask(line.user(), "sh:sleep 0.6; echo done")
    assert service.row(event)["deadline"] and notices(line, told) == []
    service.switch(line_late_reply="push")
    near_expiry(service, told)
    line.wait(lambda: notices(line, told))
    assert line.texts(user) == line.texts(slow) == []


def test_a_chat_goes_on_after_unblock_after_seconds_and_the_event_stays_parked(service, line, user):
    service.scripted()
    service.switch(unblock_after_seconds=900)
    parked = crash(service.start(), user)
    service.wait_for_snapshot(behind := service.say(user, "next"))
    service.advance(800)
    service.ask(line.user(), "sh:sleep 1.1; echo done")
    assert service.row(behind)["status"] == "ready"
    service.advance(101)
    service.wait(behind, "completed")
    story = service.json(*OPS, "show", service.id_of(parked))
    assert (story["event"]["status"], story["actions"]) == ("uncertain", ["close", "rerun"])
    assert "The chat has gone on" in story["explanation"]
    assert service.json("status")["blocked_chats"] == 0


@pytest.fixture
def buttons(service):
    service.scripted()
    service.switch(line_late_reply="button")
    return service


def test_in_button_mode_a_redelivered_token_is_tried_while_it_may_work(buttons, line, user):
    buttons.start()
    for age in (300, 1300):
        buttons.wait(buttons.post(line.redelivered(line.text(user, "hi", age=age))), "completed")
    assert [sent.via for sent in line.sent] == ["reply", "push"]


def test_an_answer_is_pushed_after_a_stop_that_outlasted_its_token(buttons, line, user):
    buttons.switch(line_paused=True)
    event = buttons.start().say(user, "hi")
    buttons.stop()
    buttons.advance(120)
    buttons.switch(line_paused=False)
    buttons.start().wait(event, "completed")
    assert [(sent.via, sent.texts) for sent in line.sent] == [("push", ["re: hi"])]


@pytest.mark.parametrize(
    ("fault", "quota", "ending"),
    [
        (Fault(status=429), 9, ("undelivered", "awaiting_pickup")),
        (Fault(status=400), 9, ("completed", None)),
        (Fault(status=400), 0, ("undelivered", "push_quota_exceeded")),
    ],
)
def test_a_button_that_fails_is_tried_again_or_made_up_for(buttons, line, user, fault, quota, ending):
    line.quota = quota
    line.fail("reply", fault)
    event = near_expiry(buttons.start(), user, "hold:a")
    wait_for(lambda: (row := buttons.row(event))["deadline"] == 0 and row["button"] != "sending")
    buttons.open_gate("a")
    buttons.wait(event, *ending)
