"""Answers that wait for a free token."""

import pytest

from ingress.routing.intent import PICKUP_DATA
from simulator.line import Fault
from tests.service import wait_for


@pytest.fixture
def slow(service, line):
    service.scripted()
    service.switch(line_late_reply="button")
    line.quota = 0
    yield service.start()
    assert [call for call in line.calls if call.endpoint == "push"] == []


def buttons(line):
    return [message for sent in line.sent for message in sent.messages if message["type"] == "template"]


def answers(line, user):
    return [text for text in line.texts(user) if text.startswith("re: ")]


def waiting_answer(slow, line, user, text="hold:long"):
    """A turn of 90 s."""
    event, offered = slow.say(user, text), len(buttons(line))
    slow.wait(event, "dispatching")
    slow.approach_expiry(event)
    line.wait(lambda: len(buttons(line)) > offered)
    wait_for(lambda: slow.row(event)["button"] == "shown")
    slow.advance(40)
    slow.open_gate(text.rpartition(":")[2])
    slow.wait(event, "undelivered", "awaiting_pickup")
    return event


def tap(slow, line, user):
    before = len(line.sent)
    slow.post(line.postback(user, PICKUP_DATA))
    return line.wait(lambda: line.sent[before:])[0]


def test_a_slow_answer_survives_a_restart_and_goes_out_free_once(slow, line, user):
    event = waiting_answer(slow, line, user)
    assert buttons(line)[0]["template"]["actions"][0]["data"] == PICKUP_DATA
    assert slow.sql("SELECT * FROM ingress_alert_queue") == []
    slow.kill()
    slow.start()
    assert tap(slow, line, user).texts == ["re: hold:long"]
    slow.wait(event, "completed")
    assert "No answer is waiting" in tap(slow, line, user).texts[0]
    assert (slow.turns(), slow.attempts(event)[-1]["delivered_via"]) == (["hold:long"], "reply")


def test_a_queued_message_gets_a_button_too(slow, line, user):
    slow.switch(line_paused=True)
    event = slow.say(user, "hi")
    slow.wait_for_snapshot(event)
    slow.approach_expiry(event)
    line.wait(lambda: buttons(line))
    slow.switch(line_paused=False)
    slow.wait(event, "undelivered", "awaiting_pickup")
    assert tap(slow, line, user).texts == ["re: hi"]


def test_an_early_tap_gets_a_fresh_button(slow, line, user):
    slow.wait(slow.say(user, "hold:never"), "dispatching")
    assert tap(slow, line, user).messages == buttons(line)


def test_the_next_message_carries_it_ahead_of_its_own_answer(slow, line, user):
    event = waiting_answer(slow, line, user)
    slow.ask(line.user(), "another chat")
    slow.ask(user, "next")
    assert line.sent[-1].texts == ["re: hold:long", "re: next"]
    assert slow.row(event)["status"] == "completed"


def test_it_rides_on_a_slow_next_message_s_button(slow, line, user):
    waiting_answer(slow, line, user)
    waiting_answer(slow, line, user, "hold:second")
    assert answers(line, user) == ["re: hold:long"]
    assert tap(slow, line, user).texts == ["re: hold:second"]


def test_it_never_displaces_the_new_answer(slow, line, user):
    event = waiting_answer(slow, line, user, text := "x" * 12000 + " hold:long")
    slow.ask(user, "y" * 24000)
    assert (len(line.sent[-1].messages), slow.row(event)["reason"]) == (5, "awaiting_pickup")
    slow.ask(user, "z" * 16000)
    carried = line.sent[-1].texts[0]
    assert carried + "".join(tap(slow, line, user).texts) == f"re: {text}"
    slow.wait(event, "completed")


def test_a_pickup_is_revalidated(slow, line, user):
    event = waiting_answer(slow, line, user)
    slow.employee(capabilities={"denied_tools": ["Bash"]})
    slow.ask(user, "next")
    assert answers(line, user) == ["re: next"]
    assert slow.row(event)["reason"] == "authorization_changed_before_delivery"


def test_a_pickup_that_is_refused_waits_on_and_one_in_doubt_is_uncertain(slow, line, user):
    event = waiting_answer(slow, line, user)
    slow.post(line.postback(user, PICKUP_DATA) | {"replyToken": "spent"})
    wait_for(lambda: len(slow.attempts(event)) == 2)
    assert slow.row(event)["reason"] == "awaiting_pickup"
    line.fail("reply", Fault(drop="after"))
    tap(slow, line, user)
    slow.wait(event, "uncertain", "reply_delivery_uncertain")
    assert answers(line, user) == ["re: hold:long"]


def test_there_is_no_progress_push(slow, user):
    assert slow.ask(user, "sh:duduclaw turn progress one; echo done") == "done"


def test_an_uncollected_answer_expires_into_the_activity_feed(slow, line, user):
    event = waiting_answer(slow, line, user)
    slow.stop()
    slow.advance(86400)
    slow.start().wait(event, "undelivered", "pickup_expired")
    assert {"type": "channel_ingress_pickup_expired"} in slow.sql("SELECT type FROM ingress_activity")
    assert slow.sql("SELECT * FROM ingress_answers") == []


def test_in_any_mode_an_answer_refused_for_quota_takes_the_next_token(service, line, user):
    line.quota = 0
    event = service.start().say(user, "late", age=70)
    service.wait(event, "undelivered", "push_quota_exceeded")
    service.post(line.text(user, "") | {"message": {"type": "sticker", "id": "5"}})
    service.wait(event, "completed")
    assert [(sent.via, sent.texts) for sent in line.sent] == [("reply", ["late"])]
