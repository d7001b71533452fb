"""Reply, Push, and what each answer from LINE is taken to prove."""

import socket

import pytest

from simulator.line import Fault
from tests.service import wait_for

RATE_LIMITED = Fault(status=429, message="The API rate limit has been exceeded. Try again later.")


def sends(line):
    return [(call.endpoint, call.status) for call in line.calls if call.endpoint in ("reply", "push")]


def hurry(service, event, status):
    """Skip the backoffs until the event has that status."""

    def arrived():
        service.skip_backoff(event)
        return (row := service.row(event))["status"] == status and row

    return wait_for(arrived)


def test_an_answer_in_time_is_a_reply_with_a_receipt(service, line, user):
    event = service.start().say(user, "hi")
    service.wait(event, "completed")
    (attempt,) = service.attempts(event)
    assert (attempt["delivered_via"], attempt["provider_receipt"]) == ("reply", line.sent[0].request_id)
    assert service.sql("SELECT seq FROM ingress_payload UNION ALL SELECT seq FROM ingress_answers") == []


@pytest.mark.parametrize("mode", ["push", "fail"])
def test_a_message_that_is_late_from_queueing(service, line, user, mode):
    service.scripted()
    service.switch(line_late_reply=mode, line_paused=True)
    group = line.group(user)
    event = service.start().say(user, "hi", group=group)
    service.wait_for_snapshot(event)
    service.advance(61)
    service.switch(line_paused=False)
    if mode == "push":
        service.wait(event, "completed")
        assert [(sent.via, sent.to, bool(sent.retry_key)) for sent in line.sent] == [("push", group, True)]
        assert service.attempts(event)[0]["delivered_via"] == "push"
    else:
        service.wait(event, "failed_before_dispatch", "late_reply_expired")
        assert (sends(line), service.turns()) == ([], [])


def test_a_timestamp_from_the_future_does_not_stretch_the_deadline(service, line, user):
    event = service.start().say(user, "hi", age=-600)
    row = service.row(event)
    assert row["deadline"] == row["received_at"] + 60


def test_a_turn_that_ends_late_under_fail_sends_nothing(service, line, user):
    service.scripted()
    service.switch(line_late_reply="fail")
    event = service.start().say(user, "hold:long")
    wait_for(service.turns)
    service.advance(61)
    service.open_gate("long")
    service.wait(event, "undelivered", "late_reply_expired")
    assert sends(line) == []


def test_a_redelivered_token_is_never_tried(service, line, user):
    service.start().wait(service.post(line.redelivered(line.text(user, "hi"))), "completed")
    service.switch(line_late_reply="fail")
    event = service.post(line.redelivered(line.text(user, "hi")))
    service.wait(event, "failed_before_dispatch", "redelivered_reply_token_not_used")
    assert sends(line) == [("push", 200)]


def test_an_invalid_token_falls_to_the_late_rule(service, line, user):
    service.start().wait(service.post(line.text(user, "hi") | {"replyToken": "spent"}), "completed")
    service.switch(line_late_reply="fail")
    service.wait(
        service.post(line.text(user, "hi") | {"replyToken": "spent"}), "undelivered", "reply_token_invalid"
    )
    assert sends(line) == [("reply", 400), ("push", 200), ("reply", 400)]


@pytest.mark.parametrize("route", ["reply", "push"])
def test_any_other_refusal_is_undelivered(service, line, user, route):
    line.fail(route, Fault(status=400, message="The request body has 1 error(s)"))
    event = service.start().say(user, "hi", age=0 if route == "reply" else 70)
    service.wait(event, "undelivered", f"{route}_rejected")
    assert sends(line) == [(route, 400)]


def test_a_rate_limit_is_retried_and_an_empty_quota_is_not(service, line, user):
    line.fail("push", RATE_LIMITED, times=2)
    hurry(service, service.start().say(user, "hi", age=70), "completed")
    line.quota = 1
    service.wait(service.say(user, "hi", age=70), "undelivered", "push_quota_exceeded")
    assert [status for _, status in sends(line)] == [429, 429, 200, 429]


@pytest.mark.parametrize("fault", [Fault(drop="before"), Fault(drop="after"), Fault(status=500)])
def test_an_interrupted_push_is_repeated_with_its_key_and_shown_once(service, line, user, fault):
    line.fail("push", fault, times=3)
    event = service.start().say(user, "hi", age=70)
    hurry(service, event, "completed")
    pushes = [call for call in line.calls if call.endpoint == "push"]
    assert len({(call.raw, call.headers["x-line-retry-key"]) for call in pushes}) == 1
    assert (line.texts(user), service.attempts(event)[-1]["provider_receipt"]) == (
        ["hi"],
        line.sent[0].request_id,
    )


@pytest.mark.parametrize("route", ["reply", "push"])
def test_a_send_that_stays_in_doubt_is_uncertain(service, line, user, route):
    line.fail(route, Fault(drop="before"), times=None)
    event = service.start().say(user, "hi", age=0 if route == "reply" else 70)
    assert hurry(service, event, "uncertain")["reason"] == f"{route}_delivery_uncertain"
    assert sends(line) == [(route, None)] * 12


def test_an_interrupted_reply_never_becomes_a_push(service, line, user):
    line.fail("reply", Fault(drop="before"))
    assert service.start().ask(user, "lost on the way") == "lost on the way"
    line.fail("reply", Fault(drop="after"))
    service.wait(service.say(user, "arrived"), "uncertain", "reply_delivery_uncertain")
    assert [sent.via for sent in line.sent] == ["reply", "reply"]


def test_a_reply_that_was_provably_not_sent_follows_the_ordinary_rules(service, line, user):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        service.configure(channels={"line_api_url": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        event = service.start().say(user, "hi")
        service.wait(event, "ready", "delivery_retry")
        service.advance(61)
        service.configure(channels={"line_api_url": line.url})
    hurry(service, event, "completed")
    assert sends(line) == [("push", 200)]


def test_a_long_answer_is_split_and_its_overflow_pushed(service, line, user):
    text = "😀" * 16000
    service.start().wait(service.say(user, text), "completed")
    assert [(sent.via, len(sent.messages)) for sent in line.sent] == [("reply", 5), ("push", 2)]
    assert "".join(line.texts(user)) == text
