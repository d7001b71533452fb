import uuid

import pytest
import requests

from ingress.line.api import Client

HELLO = {"messages": [{"type": "text", "text": "hello"}]}


def key():
    return str(uuid.uuid4())


def test_a_reply_token_works_once(line, client):
    user = line.user()
    token = line.text(user, "hi")["replyToken"]
    first, second = client.reply(token, HELLO), client.reply(token, HELLO)
    assert (first.status, len(first.fields["sentMessages"])) == (200, 1)
    assert (second.status, second.fields) == (400, {"message": "Invalid reply token"})
    [sent] = line.sent
    assert (sent.via, sent.to, sent.reply_token, sent.request_id) == ("reply", user, token, first.receipt)
    assert (line.texts(user), line.usage) == (["hello"], 0)
    assert [(call.endpoint, call.status) for call in line.calls] == [("reply", 200), ("reply", 400)]


@pytest.mark.parametrize(("age", "later", "status"), [(0, 60, 200), (0, 61, 400), (59, 0, 200), (59, 2, 400)])
def test_a_reply_token_lasts_a_minute(line, client, clock, age, later, status):
    event = line.text(line.user(), "hi", age=age)
    clock.now += later
    assert client.reply(event["replyToken"], HELLO).status == status


@pytest.mark.parametrize(("age", "used", "status"), [(300, False, 200), (1200, False, 400), (0, True, 400)])
def test_redelivery_renews_an_unused_token_of_a_recent_event(line, client, age, used, status):
    event = line.text(line.user(), "hi", age=age)
    if used:
        client.reply(event["replyToken"], HELLO)
    again = line.redelivered(event)
    assert again == {**event, "deliveryContext": {"isRedelivery": True}} != event
    assert client.reply(again["replyToken"], HELLO).status == status


def test_a_reply_token_belongs_to_the_account_that_received_it(line, client):
    other, event = line.add_account(), line.text(line.user(), "hi")
    line.envelope(event, account=other)
    assert client.reply(event["replyToken"], HELLO).token_invalid
    assert Client(line.url, line.url, other.token).reply(event["replyToken"], HELLO).status == 200
    assert line.sent[0].account == other


def test_a_wrong_access_token_is_refused(line):
    assert Client(line.url, line.url, "wrong").push(line.user(), HELLO, key()).status == 401
    assert not line.sent


def test_a_retry_key_is_refused_on_a_reply_or_when_malformed(line, client):
    body = {"replyToken": line.text(line.user(), "hi")["replyToken"], **HELLO}
    assert client.call("POST", "/v2/bot/message/reply", body, key()).status == 400
    assert client.push(line.user(), HELLO, "not-a-uuid").status == 400
    assert client.call("POST", "/v2/bot/message/reply", body).status == 200


def test_a_retry_key_holds_for_a_day(line, client, clock):
    user, same = line.user(), key()
    first = client.push(user, HELLO, same)
    clock.now += 24 * 3600 - 1
    again = client.push(user, HELLO, same)
    assert again.status == 409
    assert again.fields == {"message": "The retry key is already accepted", **first.fields}
    assert again.receipt == first.receipt != again.headers["x-line-request-id"]
    assert (line.usage, line.sent[0].retry_key) == (1, same)
    clock.now += 1
    assert client.push(user, HELLO, same).status == 200
    assert line.texts(user) == ["hello", "hello"]


def test_quota_counts_recipients_and_a_refusal_spends_no_key(line, client):
    group, same = line.group(line.user(), line.user(), line.user()), key()
    line.quota = 2
    refused = client.push(group, HELLO, same)
    assert (refused.status, refused.fields) == (429, {"message": "You have reached your monthly limit."})
    line.quota = 3
    assert client.push(group, {"messages": HELLO["messages"] * 5}, same).status == 200
    assert client.call("GET", "/v2/bot/message/quota").fields == {"type": "limited", "value": 3}
    assert client.call("GET", "/v2/bot/message/quota/consumption").fields == {"totalUsage": 3}
    assert client.reply(line.text(line.user(), "hi")["replyToken"], HELLO).status == 200


def test_a_push_needs_a_known_chat(line, client):
    group = line.group()
    line.event("leave", None, group)
    for to in ("U" + "0" * 32, group):
        response = client.push(to, HELLO, key())
        assert (response.status, response.fields) == (400, {"message": "Failed to send messages"})


def test_a_push_to_a_user_who_blocked_us_is_accepted_free_and_unseen(line, client):
    user = line.user()
    line.event("unfollow", user)
    assert client.push(user, HELLO, key()).status == 200
    assert (line.texts(user), line.usage) == ([], 0)


def text(value="hi", **fields):
    return {"type": "text", "text": value, **fields}


def action(**fields):
    return {"type": "postback", "label": "go", "data": "go", **fields}


def quick(count=1, **fields):
    return text(quickReply={"items": [{"type": "action", "action": action(**fields)}] * count})


def card(count=1, alt="alt", **fields):
    template = {"type": "buttons", "text": "hi", "actions": [action()] * count, **fields}
    return {"type": "template", "altText": alt, "template": template}


def carousel(count):
    return {"type": "flex", "altText": "a", "contents": {"type": "carousel", "contents": [{}] * count}}


@pytest.mark.parametrize(
    ("build", "limit", "path"),
    [
        (lambda n: [text()] * n, 5, "messages"),
        (lambda n: [text("字" * n)], 5000, "messages[0].text"),
        (lambda n: [text("😀" * n)], 2500, "messages[0].text"),
        (lambda n: [quick(n)], 13, "messages[0].quickReply.items"),
        (lambda n: [quick(label="😀" * n)], 20, "messages[0].quickReply.items[0].action.label"),
        (lambda n: [quick(data="d" * n)], 300, "messages[0].quickReply.items[0].action.data"),
        (lambda n: [quick(displayText="d" * n)], 300, "messages[0].quickReply.items[0].action.displayText"),
        (lambda n: [card(n)], 4, "messages[0].template.actions"),
        (lambda n: [card(text="t" * n)], 160, "messages[0].template.text"),
        (lambda n: [card(title="t", text="t" * n)], 60, "messages[0].template.text"),
        (lambda n: [card(alt="a" * n)], 1500, "messages[0].altText"),
        (lambda n: [carousel(n)], 12, "messages[0].contents.contents"),
    ],
)
def test_each_limit_is_exact(line, client, build, limit, path):
    token = line.text(line.user(), "hi")["replyToken"]
    for size in (0, limit + 1):
        refused = client.reply(token, {"messages": build(size)})
        assert (refused.status, refused.fields["message"]) == (400, "The request body has 1 error(s)")
        assert refused.fields["details"][0]["property"] == path
    assert client.reply(token, {"messages": build(limit)}).status == 200


@pytest.mark.parametrize(
    "bad", [None, "hi", {}, {"type": []}, {"type": "sticker"}, text(" \n"), text(7), text(quickReply=[])]
)
def test_one_invalid_message_fails_the_whole_call(line, client, bad):
    assert client.push(line.user(), {"messages": [text(), bad]}, key()).status == 400
    assert not line.sent


@pytest.mark.parametrize(
    ("body", "content_type", "status"),
    [
        (b"{", "application/json", 400),
        (b"{}", "text/plain", 415),
        (b" " * 2_000_001, "application/json", 413),
    ],
    ids=["not JSON", "wrong type", "over 2 MB"],
)
def test_an_unreadable_request_is_refused(line, body, content_type, status):
    headers = {"Authorization": f"Bearer {line.token}", "Content-Type": content_type}
    assert requests.post(line.url + "/v2/bot/message/push", body, headers=headers).status_code == status
