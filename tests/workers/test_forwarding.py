"""An existing bot behind the service."""

import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ingress.line.signature import sign
from ingress.routing.intent import PICKUP_DATA
from simulator.line import Fault
from tests.service import wait_for
from tests.workers.sdk_bots import SdkBot

STICKER = {"type": "sticker", "packageId": "446", "stickerId": "1988"}


@pytest.fixture(params=["python", "node"])
def sdk_bot(request, service):
    bot = SdkBot(service, request.param)
    yield bot
    bot.stop()


@pytest.fixture
def bot(service):
    """A bot that the test plays: `take()` gives the next event, and a function that answers its webhook."""
    calls = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), queue.Queue()
            if json.loads(body)["events"]:
                calls.put((body, self.headers["X-Line-Signature"], status.put))
            else:
                status.put(200)
            self.send_response(status.get(timeout=60))
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    def take():
        body, signature, respond = calls.get(timeout=30)
        envelope = json.loads(body)
        assert (signature, envelope["destination"]) == (
            sign(service.line.secret, body),
            service.line.destination,
        )
        (event,) = envelope["events"]
        return event, respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        service.employee(runtime={"provider": "webhook", "url": f"http://127.0.0.1:{server.server_port}/"})
        yield take
        server.shutdown()


def call(service, path, body=None, token=None):
    headers = {"Authorization": f"Bearer {token or service.line.token}"}
    return service.http.request(
        "POST" if body else "GET", service.admin_url + path, json=body, headers=headers
    )


def reply(service, event, *messages):
    messages = messages or [{"type": "text", "text": "from the bot"}]
    return call(service, "/v2/bot/message/reply", {"replyToken": event["replyToken"], "messages": messages})


def behind_a_button(service, take, user):
    """An event that the bot has held until its token bought a button, and the function that answers it."""
    # There is a button only for a bot that has replied through us before.
    earlier = service.say(service.line.user(), "earlier")
    take()[1](200)
    reply(service, earlier)
    service.wait(earlier, "completed")
    event = service.say(user, "hi")
    _, respond = take()
    service.approach_expiry(event)
    wait_for(lambda: service.row(event)["button"] == "shown")
    return event, respond


def alerts(service):
    return [row["reason"] for row in service.sql("SELECT reason FROM ingress_alert_queue")]


def test_an_unchanged_bot_works_and_its_late_reply_is_flagged(service, line, user, sdk_bot):
    service.start()
    sdk_bot.start(line.url)
    assert service.ask(user, "你好") == "bot: 你好"
    late = service.say(user, "late", age=70)
    service.wait(late, "undelivered", "forwarded_late")
    assert sdk_bot.handled == ["你好 sent 1", "late refused 400"]
    assert (service.attempts(late)[0]["delivered_via"], alerts(service)) == (
        "forwarded_late",
        ["forwarded_late"],
    )


def test_a_bot_with_the_one_line_gets_late_delivery(service, line, user, sdk_bot):
    service.start()
    sdk_bot.start(service.admin_url)
    service.ask(user, "in time"), service.ask(user, "late", age=70)
    line.quota = 1
    service.wait(service.say(user, "saved", age=70), "undelivered", "push_quota_exceeded")
    assert [(sent.via, sent.texts) for sent in line.sent] == [
        ("reply", ["bot: in time"]),
        ("push", ["bot: late"]),
    ]
    assert sdk_bot.handled == ["in time sent 1", "late sent 1", "saved sent 1"]


def test_a_thousand_messages_wait_out_a_bot_that_is_down_for_two_minutes(service, line):
    service.switch(line_worker_slots=8)
    bot, users = SdkBot(service, "node"), [line.user() for _ in range(100)]
    service.start()
    for number in range(10):
        service.post(*(line.text(user, f"{index}-{number}") for index, user in enumerate(users)))
        wait_for(lambda: len(service.sql("SELECT seq FROM ingress_events WHERE held_for IS NOT NULL")) == 100)
        service.advance(12)
    try:
        bot.start(service.admin_url)
        service.advance(60)
        wait_for(
            lambda: len(service.sql("SELECT seq FROM ingress_events WHERE status = 'completed'")) == 1000, 100
        )
    finally:
        bot.stop()
    assert len(bot.handled) == 1000
    for index, user in enumerate(users):
        assert line.texts(user) == [f"bot: {index}-{number}" for number in range(10)]


def test_every_event_is_handed_over_as_it_came_in_order_and_unmerged(service, line, user, bot):
    first = line.text(user, "one")
    events = [first, line.text(user, "two"), line.text(user, "/help"), line.text(user, "!STOP")]
    events += [
        line.event("follow", user),
        line.event("somethingNew", user),
        line.text(user, "x") | {"mode": "standby"},
    ]
    service.access({"admin_users": [user]})
    service.start().post(*events)
    for expected in events:
        event, respond = bot()
        assert event == expected
        respond(200)
    service.post(unsend := line.unsend(first))
    event, respond = bot()
    respond(204)
    service.wait(unsend, "completed")
    assert (event, line.calls) == (unsend, [])


def test_access_rules_and_pairing_apply(service, line, user, bot):
    blocked = line.user()
    service.access({"blocked_users": [blocked], "require_pairing": True})
    service.start().wait(service.say(blocked, "hi"), "completed", "access_denied")
    service.wait(service.say(user, "hi"), "completed", "pairing_required")
    service.wait(service.say(user, "/pair 000000"), "completed")
    assert "That code is wrong, or has expired." in line.texts(user)


@pytest.mark.parametrize(("safe_to_repeat", "deliveries"), [(False, 1), (True, 3)])
def test_a_failure_after_the_bot_had_it_repeats_only_with_consent(
    service, line, user, bot, safe_to_repeat, deliveries
):
    service.employee(runtime={"safe_to_repeat": safe_to_repeat})
    event = service.start().say(user, "hi")
    for _ in range(deliveries):
        bot()[1](500)
    assert service.wait(event, "undelivered", "turn_failed")["attempt"] == deliveries
    service.say(user, "next")
    assert (bot()[1](200), line.sent) == (None, [])


def test_a_reply_goes_out_at_once_and_once_while_the_chat_waits_for_the_handler(service, line, user, bot):
    first, second = line.text(user, "one"), line.text(user, "two")
    service.start().post(first, second)
    _, respond = bot()
    answered = reply(service, first, STICKER, {"type": "text", "text": "hi"})
    assert (len(answered.json()["sentMessages"]), line.sent[0].messages[0]) == (2, STICKER)
    assert answered.headers["x-line-request-id"] == line.sent[0].request_id
    assert reply(service, first).json() == {"message": "Invalid reply token"}
    assert [service.row(event)["status"] for event in (first, second)] == ["dispatching", "ready"]
    respond(500)
    service.wait(first, "completed")
    assert service.attempts(first)[0]["provider_receipt"] == line.sent[0].request_id
    bot()[1](200)


def test_a_handler_that_ends_during_its_reply_waits_for_the_receipt(service, line, user, bot):
    line.fail("reply", Fault(hold=(release := threading.Event())))
    event = service.start().say(user, "hi")
    _, respond = bot()
    with ThreadPoolExecutor() as pool:
        pool.submit(reply, service, event)
        line.wait(lambda: line.calls)
        respond(200)
        release.set()
    service.wait(event, "completed")
    assert service.attempts(event)[0]["delivered_via"] == "reply"


def test_a_reply_whose_sender_dies_is_finished_by_the_worker(service, line, user, bot):
    line.fail("reply", Fault(hold=threading.Event()))
    event = service.start().say(user, "hi")
    _, respond = bot()
    with ThreadPoolExecutor() as pool:
        pool.submit(reply, service, event)
        line.wait(lambda: line.calls)
        service.signal("admin")
    respond(200)
    service.wait(event, "completed")
    assert line.texts(user) == ["from the bot"]


def test_a_bot_that_answers_200_first_may_reply_long_after(service, line, user, bot):
    event = service.start().say(user, "hi", age=70)
    bot()[1](200)
    service.wait(event, "undelivered", "forwarded_late")
    assert reply(service, event).status_code == 200
    assert ([sent.via for sent in line.sent], alerts(service)) == (["push"], [])
    assert (service.row(event)["status"], service.attempts(event)[-1]["delivered_via"]) == (
        "completed",
        "push",
    )
    assert reply(service, event).status_code == 400


def test_a_bot_s_slow_reply_waits_behind_a_button(service, line, user, bot):
    service.switch(line_late_reply="button")
    event, respond = behind_a_button(service.start(), bot, user)
    assert reply(service, event).status_code == 200
    respond(200)
    service.wait(event, "undelivered", "awaiting_pickup")
    service.post(line.postback(user, PICKUP_DATA))
    service.wait(event, "completed")
    assert [sent.via for sent in line.sent if sent.to == user] == ["reply", "reply"]
    assert line.texts(user)[-1] == "from the bot"


def test_a_bot_is_told_what_line_finds_wrong_with_its_message(service, line, user, bot):
    event = service.start().say(user, "hi")
    _, respond = bot()
    refused = reply(service, event, {"type": "text", "text": "x" * 5001})
    assert (refused.status_code, refused.json()["message"]) == (400, "The request body has 1 error(s)")
    assert reply(service, event).status_code == 200
    respond(200)
    service.wait(event, "completed")


def test_other_calls_pass_through_only_under_a_token_of_our_account(service, line, user):
    service.start()
    stranger = line.add_account()
    push = {"to": user, "messages": [{"type": "text", "text": "news"}]}
    assert call(service, "/v2/bot/message/push", push, stranger.token).status_code == 401
    assert {call.endpoint for call in line.calls} == {"info"}
    assert call(service, "/v2/bot/message/push", push).status_code == 200
    assert call(service, "/v2/bot/info").json()["userId"] == line.destination
    photo = line.media(user, "image", b"picture")
    assert call(service, f"/v2/bot/message/{photo['message']['id']}/content").content == b"picture"
    assert reply(service, line.text(user, "never came through us")).status_code == 200


def test_a_malformed_reply_that_waits_for_pickup_keeps_no_other_waiting(service, line, user, bot):
    service.switch(line_late_reply="button")
    service.start()
    waiting = []
    for text in ("x" * 5001, "sound"):
        event, respond = behind_a_button(service, bot, user)
        waiting.append(event)
        reply(service, event, {"type": "text", "text": text})
        respond(200)
        service.wait(event, "undelivered", "awaiting_pickup")
    service.post(line.postback(user, PICKUP_DATA))
    service.wait(waiting[1], "completed")
    assert (service.row(waiting[0])["reason"], line.texts(user)[2:]) == ("reply_rejected", ["sound"])


def test_a_bot_that_hangs_up_on_its_reply_strands_nothing(service, line, user, bot):
    line.fail("reply", Fault(hold=(release := threading.Event())))
    event = service.start().say(user, "hi")
    _, respond = bot()
    body = json.dumps({"replyToken": event["replyToken"], "messages": [{"type": "text", "text": "hi"}]})
    host, port = service.admin_url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(
            f"POST /v2/bot/message/reply HTTP/1.1\r\nHost: {host}:{port}\r\n"
            f"Authorization: Bearer {line.token}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        line.wait(lambda: line.calls)
    respond(200)
    call(service, "/v2/bot/info")
    release.set()
    service.wait(event, "completed", timeout=8)
