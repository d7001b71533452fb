"""A forwarded bot's replies: when it hangs up, when LINE is slow, and when the user unsends."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from simulator.line import Fault
from tests.service import wait_for
from tests.workers.test_forwarding import behind_a_button, bot, reply  # noqa: F401 (a fixture)

RATE_LIMITED = Fault(status=429, message="The API rate limit has been exceeded. Try again later.")


@pytest.fixture
def take(bot, service):  # noqa: F811
    service.start()
    return bot


def say(service, event, text):
    return reply(service, event, {"type": "text", "text": text})


def handled(service, take, user, text="hi", **options):
    """An event that the bot has answered with 200, and has not replied to."""
    event = service.say(user, text, **options)
    take()[1](200)
    service.wait(event, "completed")
    return event


@pytest.mark.parametrize("answers_first", [False, True])
def test_a_reply_is_finished_after_the_bot_has_given_up_on_it(service, line, user, take, answers_first):
    line.fail("reply", Fault(hold=(release := threading.Event())))
    event = service.say(user, "hi")
    _, respond = take()
    if answers_first:
        respond(200)
        service.wait(event, "completed")
    with pytest.raises(requests.ReadTimeout):
        service.http.post(
            f"{service.admin_url}/v2/bot/message/reply",
            json={"replyToken": event["replyToken"], "messages": [{"type": "text", "text": "slow"}]},
            headers={"Authorization": f"Bearer {line.token}"},
            timeout=(10, 1),
        )
    line.wait(lambda: line.calls)
    respond(500)
    # The server cancels a handler some time after its client has gone, and gives no sign of it.
    time.sleep(6)
    release.set()
    service.wait(event, "completed", timeout=10)
    assert (line.texts(user), service.attempts(event)[-1]["delivered_via"]) == (["slow"], "reply")
    handled(service, take, user)


def test_a_worker_does_not_wait_for_ever_for_a_reply_that_is_stuck(service, line, user, take):
    line.fail("reply", Fault(hold=(release := threading.Event())))
    event = service.say(user, "hi")
    _, respond = take()
    with ThreadPoolExecutor() as pool:
        pool.submit(say, service, event, "stuck")
        line.wait(lambda: line.calls)
        respond(200)
        try:
            while not service.attempts(event):
                lease = service.row(event)["lease_until"]
                service.skip_steady(31)
                # The worker has to renew its lease between two steps, or the lease would expire.
                wait_for(
                    lambda old=lease: service.row(event)["lease_until"] != old or service.attempts(event)
                )
            service.wait(event, "completed")
        finally:
            release.set()
    assert line.texts(user) == ["stuck"]
    assert "delivery_interrupted" in [attempt["reason"] for attempt in service.attempts(event)]


@pytest.mark.parametrize("second_is_in_hand", [False, True])
def test_a_reply_does_not_overtake_one_that_was_rate_limited(service, line, user, take, second_is_in_hand):
    first, second = handled(service, take, user), service.say(user, "hi")
    _, respond = take()
    if not second_is_in_hand:
        respond(200)
        service.wait(second, "completed")
    line.fail("reply", RATE_LIMITED)
    assert [say(service, first, "1").status_code, say(service, second, "2").status_code] == [200, 200]
    respond(200)
    service.wait(first, "completed"), service.wait(second, "completed")
    assert line.texts(user) == ["1", "2"]


def test_a_reply_does_not_overtake_one_that_is_on_its_way(service, line, user, take):
    other = line.user()
    first, second, elsewhere = (handled(service, take, sender) for sender in (user, user, other))
    line.fail("reply", Fault(hold=(release := threading.Event())))
    with ThreadPoolExecutor() as pool:
        pool.submit(say, service, first, "1")
        line.wait(lambda: line.calls)
        say(service, second, "2")
        assert say(service, elsewhere, "at once").headers["X-Duduclaw-Delivery"] == "completed"
        release.set()
    service.wait(second, "completed")
    assert line.texts(user) == ["1", "2"]


@pytest.mark.parametrize("answers_first", [False, True])
def test_a_reply_that_comes_after_the_unsend_is_dropped(service, line, user, take, answers_first):
    event = service.say(user, "hi")
    _, respond = take()
    if answers_first:
        respond(200)
        service.wait(event, "completed")
    service.post(line.unsend(event))
    answered = say(service, event, "regretted")
    respond(200)
    take()[1](200)
    assert (answered.status_code, answered.headers["X-Duduclaw-Delivery"]) == (200, "closed")
    assert (line.calls, service.stored("regretted")) == ([], False)


def test_a_reply_saved_after_its_event_completed_is_erased_by_an_unsend(service, line, user, take):
    service.switch(line_late_reply="button")
    event, respond = behind_a_button(service, take, user)
    respond(200)
    service.wait(event, "completed")
    say(service, event, "regretted")
    service.wait(event, "undelivered", "awaiting_pickup")
    service.post(line.unsend(event))
    take()[1](200)
    service.wait(event, "closed", "unsent")
    wait_for(lambda: not service.stored("regretted"))


def test_a_reply_that_waits_for_its_handler_is_erased_by_an_unsend(service, line, user, take):
    line.fail("reply", RATE_LIMITED)
    event = service.say(user, "hi")
    _, respond = take()
    say(service, event, "regretted")
    service.post(line.unsend(event))
    try:
        wait_for(lambda: not service.stored("regretted"), 15)
    finally:
        respond(200)
    take()[1](200)
    service.wait(event, "closed", "unsent")
    assert line.sent == []
