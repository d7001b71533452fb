import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from linebot.v3 import WebhookParser
from linebot.v3.exceptions import InvalidSignatureError


@pytest.fixture
def bot(line):
    """A webhook written with LINE's SDK. Gives the events that it accepted."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            try:
                received.extend(WebhookParser(line.secret).parse(body, self.headers["x-line-signature"]))
                self.send_response_only(200)
            except InvalidSignatureError:
                self.send_response_only(401)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        line.webhook_url = f"http://127.0.0.1:{server.server_port}/webhook/line"
        yield received
        server.shutdown()


def test_the_sdk_parses_every_kind_of_event(line, bot):
    user, group = line.user(), line.group()
    text = line.text(user, "你好 😀")
    events = [
        text,
        line.redelivered(text),
        line.text(None, "hi", group),
        line.text(user, "hi", "R" + "0" * 32),
        *(line.media(user, kind, b"data") for kind in ("image", "video", "audio", "file")),
        line.postback(user, "data", group),
        line.unsend(text),
        line.event("follow", user),
        line.event("unfollow", user),
        line.event("join", None, group),
    ]
    assert line.post(*events) == 200
    assert [event.to_dict() for event in bot] == events


def test_another_account_signs_with_its_own_secret(line, bot):
    assert line.post(line.text(line.user(), "hi"), account=line.add_account()) == 401


def test_ids_are_well_formed_and_fresh(line, clock):
    user = line.user()
    assert re.fullmatch("U[0-9a-f]{32}", user) and re.fullmatch("C[0-9a-f]{32}", line.group())
    clock.now = 1469918176.385 + 5
    events = [line.text(user, "hi", age=5) for _ in range(100)]
    # The time in the ULID specification's own example.
    assert all(re.fullmatch("01ARYZ6S41[0-9A-HJKMNP-TV-Z]{16}", e["webhookEventId"]) for e in events)
    assert len({e["webhookEventId"] for e in events}) == len({e["message"]["id"] for e in events}) == 100


def test_only_answerable_events_carry_a_token(line):
    user = line.user()
    assert "replyToken" in line.event("follow", user)
    assert "replyToken" not in line.event("follow", user, mode="standby")
    assert "replyToken" not in line.unsend(line.text(user, "hi"))


def test_content_is_not_ready_then_served_then_gone(line, client):
    event = line.media(line.user(), "video", b"\x00film", not_ready=2)
    message_id = event["message"]["id"]
    assert [client.content(message_id).status_code for _ in range(2)] == [202, 202]
    response = client.content(message_id)
    assert (response.content, response.headers["Content-Type"]) == (b"\x00film", "video/mp4")
    line.unsend(event)
    assert client.content(message_id).status_code == 410


def test_external_content_is_not_served(line, client):
    event = line.media(line.user(), "image", b"", contentProvider={"type": "external"})
    assert client.content(event["message"]["id"]).status_code == 404


def test_the_loading_animation_is_for_one_to_one_chats(line, client):
    def start(chat, **fields):
        return client.call("POST", "/v2/bot/chat/loading/start", {"chatId": chat, **fields}).status

    user = line.user()
    assert (start(user), start(user, loadingSeconds=60)) == (202, 202)
    assert (start(line.group()), start(user, loadingSeconds=7), start(user, loadingSeconds=65)) == (400,) * 3


def test_account_information(line, client):
    assert client.call("GET", "/v2/bot/info").fields["userId"] == line.destination
    assert client.call("GET", "/v2/bot/message/quota").fields == {"type": "none"}


def test_the_webhook_endpoint_is_set_and_read(client):
    path, url = "/v2/bot/channel/webhook/endpoint", "https://localhost/webhook/line"
    assert client.call("GET", path).status == 404
    for bad in ("http://localhost/", url + "x" * 500):
        assert client.call("PUT", path, {"endpoint": bad}).status == 400
    assert client.call("PUT", path, {"endpoint": url}).status == 200
    assert client.call("GET", path).fields == {"endpoint": url, "active": True}


def test_the_webhook_test_reports_its_outcome(line, client, bot):
    def outcome():
        fields = client.call("POST", "/v2/bot/channel/webhook/test").fields
        return fields["success"], fields["statusCode"], fields["reason"]

    assert outcome() == (True, 200, "OK")
    line.secret = "reissued"
    assert outcome() == (False, 401, "ERROR_STATUS_CODE")
    line.webhook_url = line.webhook_url.replace("http:", "https:")
    assert outcome() == (False, 0, "COULD_NOT_CONNECT")
