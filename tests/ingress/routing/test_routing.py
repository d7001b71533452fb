"""Who may talk, and who answers."""

import re

import pytest

from ingress.config.calls import Names
from ingress.platform.digests import mask

NAMES = Names(
    {"sales": ["sales", "業務"], "sales-vip": ["sales-vip"], "lead": ["lead", "業務主管", "Big Boss"]}
)


def routed(service, event, account=None):
    return service.wait(event, "completed", account=account)["agent"]


def paired_code(service):
    return re.search(r"\b\d{6}\b", service.cli("pair").stdout)[0]


@pytest.mark.parametrize(
    ("text", "called"),
    [
        ("@sales hi", "sales"),
        ("＠SALES你好", "sales"),
        ("請問@業務今天有空嗎", "sales"),
        ("@業務主管在嗎", "lead"),
        ("ask @big boss.", "lead"),
        ("@sales-vip hi", "sales-vip"),
        ("@nobody @sales", "sales"),
        ("@salesman hi", None),
        ("me@sales", None),
        ("王小明@sales.example", None),
        ("sales", None),
        ("@", None),
    ],
)
def test_an_at_call(text, called):
    assert next((call.employee_ids[0] for call in NAMES.calls(text)), None) == called


def test_a_mention_of_a_person_is_no_call():
    assert list(NAMES.calls("😀 @sales hi", [{"index": 3, "length": 6, "type": "user"}])) == []


def test_the_order_of_routing(service, line, user):
    second, group = line.add_account(), line.group(user)
    for name in ("called", "bound", "chat", "account", "default"):
        service.employee(name, channels={"public_trigger": True})
    entry = {
        "name": "b",
        "channel_token": second.token,
        "channel_secret": second.secret,
        "agent_id": "account",
    }
    service.configure(general={"default_agent": "default"}, channels={"line": {"accounts": [entry]}})
    service.access(bindings={mask(user): "bound"}, conversations={group: {"agent": "chat"}})
    service.start()

    def who(text="hi"):
        return routed(service, service.post(line.text(user, text, group=group), account=second), second)

    assert [who("@called hi"), who()] == ["called", "bound"]
    service.access(bindings={mask(user): None})
    assert who() == "chat"
    service.access(conversations={group: None})
    assert who() == "account"
    service.configure(channels={"line": {"accounts": [entry | {"agent_id": ""}]}})
    assert who() == "default"
    service.employee("default", permissions={"allowed_channels": ["telegram"]})
    assert who() == "assistant"
    assert {sent.account for sent in line.sent} == {second}


def test_who_may_be_called(service, line, user):
    admin = line.user()
    service.employee("private", agent={"trigger": "@秘書"})
    service.access({"admin_users": [admin]})
    service.start()
    assert routed(service, service.say(user, "@秘書 hi")) == "assistant"
    assert routed(service, service.say(admin, "@秘書 hi")) == "private"
    assert (line.texts(user), line.texts(admin)) == (["@秘書 hi"], ["hi"])
    assert "(private)" in service.ask(admin, "@秘書 /status")
    assert len(service.sql("SELECT * FROM ingress_routes WHERE called AND agent_id = 'private'")) == 2


def test_a_call_alone_arms_one_message_for_ten_minutes_across_a_restart(service, line, user):
    service.employee("sales", channels={"public_trigger": True})
    other = line.user()
    group = line.group(user, other)
    assert "goes to sales" in service.start().ask(user, "@sales", group=group)
    service.stop()
    service.start()
    events = [
        line.text(other, "a", group=group),
        line.text(user, "b"),
        *(line.text(user, "c", group=group) for _ in "12"),
    ]
    service.post(*events)
    assert [routed(service, event) for event in events] == ["assistant", "assistant", "sales", "assistant"]
    service.ask(user, "@sales")
    service.advance(601)
    assert routed(service, service.say(user, "d")) == "assistant"


@pytest.mark.parametrize("armed", [False, True])
def test_a_call_that_can_no_longer_be_put_through_asks_to_send_again(service, line, user, armed):
    service.employee("sales", channels={"public_trigger": True})
    service.start()
    if armed:
        service.ask(user, "@sales")
        service.employee("sales", channels={"public_trigger": False})
        event = service.say(user, "hi")
    else:
        service.switch(line_paused=True)
        service.wait_for_snapshot(event := service.say(user, "@sales hi"))
        service.employee("sales", channels={"public_trigger": False})
        service.switch(line_paused=False)
    service.wait(event, "quarantined", "account_route_authorization_changed")
    line.wait(lambda: any("send it again" in text for text in line.texts(user)))


def test_lists_allow_and_block_in_silence(service, line, user):
    spammer, stranger = line.user(), line.user()
    group, other_group = line.group(user, spammer), line.group(user)
    service.access(
        {"allowed_users": [f" {user.upper()} ", spammer], "blocked_users": [mask(spammer)]},
        conversations={other_group: {"blocked_users": [user]}},
    )
    service.start()
    nameless = line.text(user, "hi", group=group) | {"source": {"type": "group", "groupId": group}}
    for event in (
        line.text(spammer, "hi"),
        line.text(stranger, "/help"),
        nameless,
        line.text(user, "hi", group=other_group),
    ):
        service.wait(service.post(event), "completed", "access_denied")
    assert line.sent == []
    assert service.ask(user, "hi", group=group) == "hi"
    service.access({"allowed_conversations": [group]})
    service.wait(service.say(user, "hi"), "completed", "access_denied")


def test_mention_only(service, line, user):
    service.access({"mention_only": True})
    group = line.group(user)
    mention = {"mentionees": [{"index": 0, "length": 4, "type": "user", "isSelf": True}]}
    service.start().wait(service.say(user, "chatter", group=group), "completed", "not_mentioned")
    assert service.ask(user, "@Bot hello", group=group, mention=mention) == "hello"
    assert service.ask(user, "@assistant hello again", group=group) == "hello again"
    assert service.ask(user, "one to one") == "one to one"


def test_pairing_keeps_its_confirmation_and_the_waiting_messages(service, line, user):
    service.access({"require_pairing": True})
    service.start().wait(service.say(user, "too soon"), "completed", "pairing_required")
    line.wait(lambda: "/pair" in "".join(line.texts(user)))
    service.post(
        line.text(user, f"/pair {(code := paired_code(service))}"), waiting := line.text(user, "hello")
    )
    service.wait(waiting, "completed")
    assert line.texts(user)[1:] == ["You are paired.", "hello"]
    assert "wrong" in service.ask(line.user(), f"/pair {code}")


def test_a_code_is_good_for_five_tries_and_five_minutes(service, line, user):
    service.start().clocks.wall.stop()
    for wrong_tries, wait, good in ((4, 290, True), (5, 0, False), (0, 301, False)):
        code = paired_code(service)
        for _ in range(wrong_tries):
            service.ask(user, "/pair nonsense")
        service.advance(wait)
        assert (service.ask(user, f"/pair {code}") == "You are paired.") == good
