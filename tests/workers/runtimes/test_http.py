import socket

import attrs
import pytest

from ingress.line.outgoing_webhook import OutgoingWebhook
from ingress.platform import clock
from tests.workers.runtimes.turns import make_turn, serving
from workers.runtimes import http, webhook
from workers.runtimes.base import RuntimeUnavailable, TurnFailed


def forward(tmp_path, url, headers=None):
    turn = make_turn(tmp_path, runtime={"provider": "webhook", "url": url})
    return webhook.run(attrs.evolve(turn, webhook=OutgoingWebhook(headers or {}, b"{}")))


def post(tmp_path, response, headers=None):
    with serving(lambda _: response) as server:
        return forward(tmp_path, server.url + "/", headers)


def test_a_2xx_is_handled_and_its_body_is_no_answer(tmp_path):
    assert post(tmp_path, (201, {}, b"made")) == ""


def test_a_refused_connection_never_started(tmp_path):
    with socket.socket() as closed, pytest.raises(RuntimeUnavailable, match="cannot connect"):
        closed.bind(("127.0.0.1", 0))
        forward(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (401, "", None),
        (429, "7", 7),
        (429, "1.5", 1.5),
        (503, "Thu, 01 Jan 1970 00:02:00 GMT", 20),
        (503, "Thu, 01 Jan 1970 00:00:00 GMT", 0),
        (503, "9" * 400, 3600),
        (429, "nan", None),
        (429, "-3", None),
    ],
)
def test_a_busy_server_never_started(tmp_path, monkeypatch, status, header, seconds):
    monkeypatch.setattr(clock, "now", lambda: 100)
    with pytest.raises(RuntimeUnavailable, match=f"HTTP {status}") as caught:
        post(tmp_path, (status, {"Retry-After": header}, b""))
    assert caught.value.retry_after == seconds


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((500, {}, b"private"), "^HTTP 500$"),
        ((302, {"Location": "/elsewhere"}, b""), "^HTTP 302$"),
        (None, "interrupted"),
        ((200, {"Content-Length": 9}, b"half"), "not read"),
        ((200, {}, b"x" * (http.MAX_RESPONSE_BYTES + 1)), "response over"),
    ],
    ids=["error", "redirect", "hang-up", "cut", "huge"],
)
def test_anything_else_may_have_run(tmp_path, response, cause):
    with pytest.raises(TurnFailed, match=cause):
        post(tmp_path, response)


@pytest.mark.parametrize("key", ["private\nkey", "private金鑰"])
def test_a_key_that_is_no_header_is_not_quoted(tmp_path, key):
    with pytest.raises(RuntimeUnavailable, match="api_key") as caught:
        post(tmp_path, (200, {}, b""), {"Authorization": key})
    assert "private" not in str(caught.value)
