"""A bot gets the request that LINE sent, and its owner is told the truth about late replies."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ingress.line import outgoing_webhook
from ingress.line.origin import origin
from ingress.line.signature import sign
from ingress.line.webhook import parse_envelope
from simulator.line import Fault
from simulator.line.records import Account
from tests import dashboard
from tests.operating import approved
from tests.workers.test_forwarding import call, reply

ECHO = "https://script.googleusercontent.com/macros/echo?user_content_key=abc"
HELLO = {"type": "text", "text": "hello"}


class Bot(ThreadingHTTPServer):
    """It answers 200, or with the next of `responses`. Its port refuses connections until `start`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.requests, self.responses, self.started = queue.Queue(), [], False

    def start(self):
        self.server_activate()
        self.started = True
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def take(self):
        return self.requests.get(timeout=30)

    def next_event(self):
        return json.loads(self.take()[1])["events"][0]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, (status, headers) = self.rfile.read(int(self.headers["Content-Length"])), (200, {})
        if json.loads(body)["events"]:
            self.server.requests.put((self.headers, body))
            if self.server.responses:
                status, headers = self.server.responses.pop(0)
        self.send_response(status)
        for name, value in {"Content-Length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def bot(service):
    with Bot() as bot:
        service.employee(runtime={"provider": "webhook", "url": f"http://127.0.0.1:{bot.server_port}/"})
        yield bot
        if bot.started:
            bot.shutdown()


def replies_through_us(service):
    return service.json("status")["bots"][0]["replies_through_proxy"]


def test_the_request_is_as_received_and_a_repeat_says_that_it_is_one(service, line, user, bot):
    service.employee(runtime={"safe_to_repeat": True, "headers": {"Authorization": "Bearer own"}})
    bot.start().responses.append((500, {}))
    event = line.text(user, "hi") | {"big": 2**64 + 1}
    sent = {"destination": line.destination, "events": [event], "future": {"id": -(2**70)}}
    body = json.dumps(sent).encode()
    proxied = {"X-Forwarded-Host": "line.example.com", "X-Forwarded-Proto": "https"}
    headers = proxied | {"X-Line-Signature": sign(line.secret, body)}
    assert service.start().http.post(line.webhook_url, data=body, headers=headers).status_code == 200
    for is_repeat in (False, True):
        headers, body = bot.take()
        event["deliveryContext"]["isRedelivery"] = is_repeat
        assert json.loads(body) == sent
        wanted = proxied | {"Host": "line.example.com", "Authorization": "Bearer own"}
        assert {name: headers[name] for name in wanted} == wanted
        assert headers["X-Line-Signature"] == sign(line.secret, body)


def test_only_an_event_that_may_have_reached_the_bot_is_a_redelivery(service, line, user, bot):
    event = service.start().say(user, "hi")
    service.wait(event, "ready", "runtime_unavailable")
    bot.responses.append((503, {}))
    bot.start()
    assert [bot.next_event()["deliveryContext"]["isRedelivery"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    "number", ["18446744073709551617", "-9223372036854775809", "0.12345678901234567890123"]
)
def test_no_number_is_rounded(number):
    body = (
        b'{"destination":"U","events":[{"webhookEventId":"1","replyToken":"t","n":[1, %b]}]}'
        % number.encode()
    )
    [(event, _)] = parse_envelope(body)[1]
    built = outgoing_webhook.build("https://bot.example/", "s", "U", event, redelivery=True)
    assert built.body == body.replace(b"]}]}", b'],"deliveryContext":{"isRedelivery":true}}]}').replace(
        b" ", b""
    )


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("http://127.0.0.1:8000/callback", "line.example.com"),
        ("http://localhost:8000/", "line.example.com"),
        ("http://[::1]:8000/", "line.example.com"),
        ("http://127.0.0.1/callback", None),
        ("http://bot.internal:8080/", None),
        ("https://abc.lambda-url.ap-northeast-1.on.aws/", None),
    ],
)
def test_a_server_that_chooses_its_site_by_host_keeps_its_own(url, host):
    body = b'{"destination":"U","events":[{"webhookEventId":"1"}]}'
    [(event, _)] = parse_envelope(body, origin("line.example.com", None, None))[1]
    headers = outgoing_webhook.build(url, "s", "U", event).headers
    assert (headers.get("Host"), headers["X-Forwarded-Host"]) == (host, "line.example.com")


@pytest.mark.parametrize(
    ("headers", "wanted"),
    [
        (("127.0.0.1:18789", "a.example:8443, inner", "HTTP, https"), "http://a.example:8443"),
        (("a.example", None, "javascript"), "https://a.example"),
        (("a.example", "b.example/path", None), ""),
        (("a.example\r\nX-Other: 1", None, None), ""),
        (("user@a.example", None, None), ""),
        ((None, None, None), ""),
    ],
)
def test_only_a_well_formed_origin_is_passed_on(headers, wanted):
    assert origin(*headers) == wanted


def test_only_apps_script_s_redirect_means_handled(service, line, user, bot):
    bot.start().responses += [(302, {"Location": ECHO}), (302, {"Location": "https://a.example/login"})]
    service.start()
    assert service.wait(service.say(user, "ran"), "completed")["attempt"] == 1
    service.wait(service.say(user, "turned away"), "undelivered", "turn_failed")
    bot.responses.append((308, {"Location": "/moved/"}))
    moved = service.say(user, "waits")
    service.wait(moved, "completed")
    assert service.attempts(moved)[0]["detail"] == "HTTP 308: url has moved"


def test_we_speak_for_a_bot_only_in_its_owner_s_words(service, line, user, bot):
    bot.start().responses += [(500, {}), (500, {})]
    service.start().wait(service.say(user, "one"), "undelivered", "turn_failed")
    service.employee(messages={"turn_failed": "The shop is closed."})
    service.say(user, "two")
    assert line.wait(lambda: line.texts(user)) == ["The shop is closed."]
    assert len(line.calls) == 1


def test_without_pairing_the_bot_gets_its_own_pair_command(service, line, user, bot):
    bot.start()
    event = service.start().say(user, "/pair 123456")
    assert bot.next_event() == event
    service.wait(event, "completed")
    assert line.sent == []


def test_a_late_event_is_reported_and_kept_whatever_the_bot_answers(service, line, user, bot):
    bot.start().responses += [(200, {}), (500, {})]
    service.start()
    assert replies_through_us(service) is None
    late = [service.say(user, f"late {number}", age=300) for number in range(2)]
    for event in late:
        service.wait(event, "undelivered", "forwarded_late")
    assert len(service.sql("SELECT seq FROM ingress_payload")) == 2
    assert [row["kind"] for row in service.sql("SELECT kind FROM ingress_alert_queue")] == [
        "channel_ingress_forwarded_late"
    ] * 2
    assert "cannot answer after a minute" in service.cli("status").stdout
    (finding,) = [one for one in service.json("doctor")["findings"] if one["check"] == "bot"]
    assert finding["level"] == "warning"

    reply(service, late[0])
    assert replies_through_us(service) is True
    service.wait(service.say(user, "needs no reply", age=300), "completed", None)


def test_a_late_event_is_repeated_after_a_gateway_s_error_but_not_after_the_bot_s_500(
    service, line, user, bot
):
    service.employee(runtime={"safe_to_repeat": True})
    bot.start().responses += [(502, {}), (500, {})]
    event = service.start().say(user, "two cakes, please", age=300)
    assert service.wait(event, "undelivered", "forwarded_late")["attempt"] == 2


def test_a_late_event_can_be_rerun_once_the_bot_replies_through_us(service, line, user, bot):
    bot.start()
    event = service.start().say(user, "hi", age=300)
    service.wait(event, "undelivered", "forwarded_late")
    flags = ("--note", "the bot has the line now", "--confirm-duplicate-risk")
    approved(service, dashboard.admin(service), "rerun", service.id_of(event), *flags)
    assert [bot.next_event()["deliveryContext"]["isRedelivery"] for _ in range(2)] == [False, True]
    reply(service, event, HELLO)
    assert [(sent.via, sent.texts) for sent in line.sent] == [("push", ["hello"])]
    service.wait(event, "completed")


def test_a_bot_cannot_answer_an_event_that_was_released_to_another_employee(service, line, user, bot):
    bot.start()
    event = service.start().say(user, "hi", age=300)
    service.wait(event, "undelivered", "forwarded_late")
    service.employee("other")
    service.access(bindings={user: "other"})
    flags = ("--note", "the bot is retired", "--confirm-duplicate-risk")
    approved(service, dashboard.admin(service), "release", service.id_of(event), *flags)
    service.wait(event, "completed")
    assert (reply(service, event).status_code, line.texts(user)) == (400, ["hi"])


def test_a_bot_that_replies_to_line_keeps_its_token_and_gets_no_button(service, line, user, bot):
    service.switch(line_late_reply="button")
    service.employee("other", channels={"public_trigger": True}, agent={"status": "active"})
    service.scripted("other")
    service.access(bindings={(control := line.user()): "other"})
    service.start()
    event, slow = service.say(user, "hi"), service.say(control, "hold:never")
    service.wait(event, "ready", "runtime_unavailable"), service.wait(slow, "dispatching")
    service.approach_expiry(slow)
    line.wait(lambda: line.texts(control))
    assert (line.texts(user), service.row(event)["deadline"] > 0) == ([], True)


def test_a_redelivered_token_is_tried(service, line, user, bot):
    bot.start()
    event = service.start().post(line.redelivered(line.text(user, "hi", age=300)))
    service.wait(event, "completed", None)
    reply(service, event)
    assert [sent.via for sent in line.sent] == ["reply"]


def test_a_bot_may_use_a_token_of_its_own(service, line, user, bot):
    bot.start()
    own = line.add_account(Account(secret=line.secret, destination=line.destination)).token
    event = service.start().say(user, "hi", age=70)
    service.wait(event, "undelivered", "forwarded_late")
    body = {"replyToken": event["replyToken"], "messages": [HELLO]}
    for other in ("made-up", line.add_account().token):
        assert call(service, "/v2/bot/message/reply", body, other).status_code == 401
    line.fail("info", Fault(status=500))
    assert call(service, "/v2/bot/message/reply", body, own).status_code == 502
    assert call(service, "/v2/bot/message/reply", body, own).status_code == 200
    assert line.texts(user) == ["hello"]
    asked = len(line.calls)
    assert call(service, "/v2/bot/message/quota", token=own).status_code == 200
    assert [one.headers["Authorization"] for one in line.calls[asked:]] == [f"Bearer {own}"]


def test_the_proxy_listener_has_line_s_api_and_nothing_else(service, line):
    service.configure(gateway={"proxy_port": 0})
    url = service.start().logged("proxy_ready")[0].partition("address=")[2]
    paths = ("/", "/login", "/metrics", "/api/rpc", "/healthz", "/webhook/line", "/v2/bot/info")
    assert [service.http.get(url + path).status_code for path in paths] == [404] * 6 + [401]
    form = {"grant_type": "client_credentials", "client_id": "1", "client_secret": "its own"}
    for path in ("/oauth2/v3/token", "/v2/oauth/accessToken", "/oauth2/v2.1/token"):
        answered = service.http.post(url + path, data=form)
        passed = [one for one in line.calls if one.path == path][-1]
        assert (answered.status_code, b"client_secret=its+own" in passed.raw) == (passed.status, True)
