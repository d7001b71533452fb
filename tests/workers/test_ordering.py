"""One conversation at a time, in order; and consecutive messages in one turn."""

import json

import pytest

from ingress.line.signature import sign
from simulator.line import Fault
from tests.service import wait_for


def test_a_conversation_waits_for_its_turn_and_others_do_not(service, line, user):
    service.scripted()
    group = line.group(user)
    events = [line.text(user, text, group=group) for text in ("hold:first", "b", "c")]
    service.start().post(*events)
    wait_for(service.turns)
    assert service.ask(user, "elsewhere") == "re: elsewhere"
    assert [service.row(event)["status"] for event in events] == ["dispatching", "ready", "ready"]
    service.open_gate("first")
    service.wait(events[-1], "completed")
    assert line.texts(group) == ["re: hold:first", "re: b", "re: c"]


def test_slots_bound_the_turns_at_once_and_change_without_a_restart(service, line):
    service.scripted()
    events = [line.text(line.user(), "hold:all") for _ in range(7)]
    service.start().post(*events)
    wait_for(lambda: len(service.turns()) == 2)
    assert len(service.sql("SELECT seq FROM ingress_events WHERE running")) == 2
    service.switch(line_worker_slots=3)
    wait_for(lambda: len(service.turns()) == 6)
    assert service.row(events[-1])["status"] == "ready"
    service.open_gate("all")
    service.wait(events[-1], "completed")


def test_up_to_five_messages_share_a_turn_and_the_newest_token(service, line, user):
    service.configure(general={"default_language": "zh-TW"})
    events = [line.text(user, f"m{number}", age=70 if number == 0 else 0) for number in range(6)]
    service.start().post(*events)
    service.wait(events[-1], "completed")
    assert [service.row(event)["status"] for event in events] == ["completed", *["merged"] * 4, "completed"]
    together, last = line.sent
    assert together.texts == [
        "使用者在收到回覆前連續傳了 5 則訊息，請一次回覆每一則\n1. m0\n2. m1\n3. m2\n4. m3\n5. m4"
    ]
    assert (together.via, together.reply_token, last.texts) == ("reply", events[4]["replyToken"], ["m5"])


@pytest.mark.parametrize("kind", ["command", "at", "quote", "redelivery", "sticker"])
def test_merging_stops_at_the_first_message_that_is_not_plain(service, line, user, kind):
    odd = {
        "command": lambda: line.text(user, "/help"),
        "at": lambda: line.text(user, "mail me at a@b.example"),
        "quote": lambda: line.text(user, "that", quotedMessageId="1"),
        "redelivery": lambda: line.redelivered(line.text(user, "again")),
        "sticker": lambda: line.text(user, "") | {"message": {"type": "sticker", "id": "5"}},
    }[kind]()
    events = [line.text(user, "a"), line.text(user, "b"), odd, line.text(user, "c")]
    service.start().post(*events)
    service.wait(events[-1], "completed")
    assert [service.row(event)["status"] for event in events] == [
        "completed",
        "merged",
        "completed",
        "completed",
    ]


def test_messages_under_different_snapshots_do_not_merge(service, line, user):
    service.switch(line_paused=True)
    first = service.start().say(user, "a")
    service.wait_for_snapshot(first)
    service.access({"admin_users": [user]})
    second = service.say(user, "b")
    service.wait_for_snapshot(second)
    service.access({"admin_users": []})
    service.switch(line_paused=False)
    service.wait(second, "quarantined")
    assert line.texts(user) == ["a"]


def test_a_leader_that_never_starts_gives_its_messages_back(service, line, user):
    service.scripted(command=["/no/such/program"])
    first, second = line.text(user, "a"), line.text(user, "b")
    service.start().post(first, second)
    service.wait(first, "ready", "runtime_unavailable")
    service.switch(line_paused=True)
    service.wait(second, "ready")
    assert [row["merged"] for row in service.sql("SELECT merged FROM ingress_payload")] == [None, None]
    service.post(line.unsend(first))
    service.scripted()
    service.switch(line_paused=False)
    service.wait(second, "completed")
    assert line.texts(user) == ["re: b"]


def test_a_late_leader_under_fail_leaves_the_rest_to_run(service, line, user):
    service.switch(line_late_reply="fail")
    late, fresh = line.text(user, "a", age=70), line.text(user, "b")
    service.start().post(late, fresh)
    service.wait(fresh, "completed")
    assert (service.row(late)["reason"], line.texts(user)) == ("late_reply_expired", ["b"])


def test_a_leader_that_ran_keeps_its_messages(service, line, user):
    line.fail("reply", Fault(status=400))
    first, second = line.text(user, "a"), line.text(user, "b")
    service.start().post(first, second)
    service.wait(first, "undelivered", "reply_rejected")
    assert service.row(second)["merged_into"] == service.row(first)["seq"]
    (payload,) = service.sql("SELECT merged FROM ingress_payload")
    assert second["webhookEventId"].encode() in payload["merged"]
    assert service.ask(user, "c") == "c"


def test_a_pause_and_the_switch_hold_work_and_release_it(service, line, user):
    service.scripted()
    running = service.start().say(user, "hold:a")
    waiting = service.say(user, "/help")
    wait_for(service.turns)
    service.switch(line_enabled=False)
    service.open_gate("a")
    service.wait(running, "undelivered", "line_disabled")
    assert (line.sent, service.row(waiting)["status"]) == ([], "ready")
    service.switch(line_enabled=True)
    service.wait(waiting, "completed")


def test_a_message_that_is_nested_to_the_limit_merges_like_any_other(service, line, user):
    nested = {}
    for _ in range(252):
        nested = {"in": nested}
    first, deep = line.text(user, "a"), line.text(user, "b") | {"new": nested}
    service.start()
    body = json.dumps({"destination": line.destination, "events": [first, deep]}).encode()
    headers = {"X-Line-Signature": sign(line.secret, body)}
    assert service.http.post(line.webhook_url, data=body, headers=headers).status_code == 200
    service.wait(first, "completed")
    assert line.texts(user)[0].endswith("1. a\n2. b")
