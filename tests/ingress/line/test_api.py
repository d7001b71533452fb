import uuid

import pytest

from ingress.line.api import Response
from simulator.line import Fault
from tests.judge import assert_sdk_accepts

HELLO = {"messages": [{"type": "text", "text": "hello"}]}


def test_the_sdk_accepts_a_reply_and_a_push(line, client):
    user, key = line.user(), str(uuid.uuid4())
    receipts = [
        client.reply(line.text(user, "hi")["replyToken"], HELLO).receipt,
        client.push(user, HELLO, key).receipt,
    ]
    assert receipts == [sent.request_id for sent in line.sent]
    assert [sent.retry_key for sent in line.sent] == [None, key]
    assert_sdk_accepts(line.calls)


@pytest.mark.parametrize(
    "message",
    [{"type": "text"}, {"type": "txet", "text": "hi"}, {"type": "text", "text": "hi", "quickreply": {}}],
)
def test_the_judge_can_refuse(line, client, message):
    client.reply("token", {"messages": [message]})
    with pytest.raises(AssertionError, match="the SDK"):
        assert_sdk_accepts(line.calls)


def test_an_invalid_token_is_told_from_an_invalid_body(line, client):
    assert client.reply("unknown", HELLO).token_invalid
    assert not client.reply(line.text(line.user(), "hi")["replyToken"], {"messages": []}).token_invalid


def test_an_empty_quota_is_told_from_a_rate_limit(line, client):
    line.quota = 0
    line.fail("push", Fault(status=429, message="The API rate limit has been exceeded. Try again later."))
    responses = [client.push(line.user(), HELLO, str(uuid.uuid4())) for _ in range(2)]
    assert [(r.status, r.quota_exceeded) for r in responses] == [(429, False), (429, True)]


def test_a_redirect_is_not_followed(line, client):
    line.fail("content", Fault(status=302, headers={"Location": line.url + "/v2/bot/info"}))
    assert client.content("1").status_code == 302
    assert [call.endpoint for call in line.calls] == ["content"]


@pytest.mark.parametrize("body", [b"", b"<html>Bad Gateway</html>", b"[]", b'{"message": null}'])
def test_an_odd_error_body_is_an_ordinary_refusal(body):
    assert not Response(400, {}, body).token_invalid
    assert not Response(429, {}, body).quota_exceeded


def test_the_token_stays_out_of_the_repr(line, client):
    assert line.token not in repr(client)
