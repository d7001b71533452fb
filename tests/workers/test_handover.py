"""What a customer, staff and the model each see of a handover. The tests share one service."""

import json
import re

import pytest

from ingress.platform.digests import mask
from simulator.line import Fault
from tests.dashboard import audited, colleague
from tests.judge import assert_sdk_accepts
from tests.service import Service, wait_for
from tests.workers.runtimes.turns import completion, serving

CALLED = "Our staff have been called, and will answer you here."
UNSENT_HANDOVER_ALERTS = (
    "SELECT 1 FROM ingress_outbox JOIN ingress_activity USING (id) WHERE type = 'channel_ingress_handover'"
)


@pytest.fixture(scope="module")
def model():
    def respond(request):
        asked = json.loads(request.body)["messages"][-1]["content"]
        return completion("One moment.\n**[[handover]]**" if "refund" in str(asked) else "from the model")

    with serving(respond) as server:
        yield server


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("handover")) as service:
        service.configure(gateway={"dashboard_url": "https://shop.example/"})
        service.start()
        service.staff = colleague(service, "manager")
        yield service
    assert_sdk_accepts(service.line.calls)
    assert not re.search(
        r"Traceback|(job|periodic_task|claim|step)_failed|not_recorded|真人|[UC][0-9a-f]{32}", service.log
    )


@pytest.fixture
def service(running):
    running.configure(transcripts={"enabled": True})
    running.write(
        "agents/assistant/agent.toml", '[agent]\nrole = "main"\n[handover]\nkeywords = ["真人客服"]'
    )
    running.scripted()
    return running


@pytest.fixture
def staff(service):
    return service.staff


def use_model(service, model):
    service.employee(runtime={"provider": "openai_compat", "url": model.url})


def hand_over(service, user, **options):
    service.wait(service.say(user, "我要找真人客服", **options), "completed", "with_staff")
    wait_for(lambda: CALLED in service.line.texts(options.get("group") or user))
    return mask(options.get("group") or user)


def delivered(staff, conversation, count):
    def routes():
        said = staff.rpc("conversations.inspect", conversation=conversation)["messages"]
        found = [one["delivered_via"] for one in said if one.get("delivery") == "delivered"]
        return len(found) == count and found

    return wait_for(routes)


def alerts(service, user):
    rows = service.sql("SELECT metadata FROM ingress_activity WHERE type = 'channel_ingress_handover'")
    return [one for row in rows if (one := json.loads(row["metadata"]))["conversation"] == mask(user)]


def test_staff_answer_free_and_in_order_and_the_model_then_knows_it(service, staff, line, user, model):
    use_model(service, model)
    line.names[user] = "小美"
    conversation = hand_over(service, user)
    service.wait(service.say(user, "真人客服, 六吋草莓蛋糕"), "completed", "with_staff")
    (alert,) = alerts(service, user)
    assert alert["link"].startswith("https://shop.example/conversations/")
    wait_for(lambda: staff.rpc("conversations.inspect", conversation=conversation)["name"] == "小美")
    assert staff.rpc("conversations.inspect", conversation=conversation)["next_route"] == "reply"

    for text, key in (("週六可以取貨", "a"), ("週六可以取貨", "a"), ("共 900 元", None)):
        staff.rpc("conversations.send", conversation=conversation, text=text, key=key)
    assert delivered(staff, conversation, 3) == ["reply", "reply", "push"]
    assert line.texts(user) == [CALLED, "週六可以取貨", "共 900 元"]

    assert staff.rpc("conversations.give_back", conversation=conversation)["state"] == "employee"
    assert service.ask(user, "多少錢") == "from the model"
    seen = json.loads(model.requests[-1].body)["messages"][-1]["content"]
    assert re.search("六吋草莓蛋糕.*our staff.*週六可以取貨.*共 900 元.*多少錢", seen, re.S)
    assert {"actor": staff.email, "what": "conversation", "conversation": conversation} in audited(
        service, "conversation_read"
    )


def test_a_running_turn_and_its_card_give_way_with_those_behind_it(service, line, user):
    first = service.say(user, "sh:touch began; duduclaw turn approve 'May I?'; echo late")
    wait_for(lambda: line.texts(user))
    waiting = service.say(user, "hello?")
    hand_over(service, user)
    assert "staff took" in service.wait(first, "completed", "with_staff")["detail"]
    service.wait(waiting, "completed", "with_staff")
    wait_for(lambda: not service.sql("SELECT 1 FROM ingress_decisions WHERE status = 'pending'"))
    assert line.texts(user)[1:] == [CALLED]
    assert "hello?" not in service.turns()


def test_the_models_marker_calls_staff_with_one_free_reply(service, staff, line, user, model):
    use_model(service, model)
    event = service.say(user, "a refund, please")
    service.wait(event, "completed", None)
    assert line.texts(user) == ["One moment.", CALLED]
    assert "[[handover]]" in json.loads(model.requests[-1].body)["messages"][0]["content"]
    assert delivered(staff, mask(user), 1) == ["reply"]
    assert [one["reason"] for one in alerts(service, user)] == ["employee_asked"]


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        ("duduclaw turn handover; echo Wait", ["Wait", CALLED]),
        ("duduclaw turn handover; exit 1", [CALLED]),
        ("printf '[[hand%s]]' over", [CALLED]),
    ],
)
def test_a_program_calls_staff(service, line, user, script, seen):
    service.wait(service.say(user, f"sh:{script}"), "completed")
    service.wait(service.say(user, "thanks"), "completed", "with_staff")
    wait_for(lambda: line.texts(user) == seen)


@pytest.mark.parametrize("trouble", ["down", "paused", "blocked"])
def test_a_keyword_works_while_the_employee_cannot_answer(service, staff, line, user, trouble):
    if trouble == "blocked":
        first = service.say(user, f"hold:{user[1:9]}")
        wait_for(lambda: f"hold:{user[1:9]}" in service.turns())
        service.signal("worker")
        service.wait(first, "uncertain")
    else:
        down = {"runtime": {"command": ["/no/such/program"]}}
        service.employee(**(down if trouble == "down" else {"agent": {"status": "paused"}}))
        first = service.say(user, "anyone?")
        wait_for(lambda: service.row(first)["reason"])
    conversation = hand_over(service, user)
    staff.rpc("conversations.send", conversation=conversation, text="I am here")
    wait_for(lambda: line.texts(user) == [CALLED, "I am here"])
    staff.rpc("conversations.give_back", conversation=conversation)
    row = service.row(first)
    assert (row["status"], row["queued"]) == ("uncertain" if trouble == "blocked" else "completed", 1)


def test_a_group_is_handed_over_whole(service, staff, line, user):
    group = line.group()
    conversation = hand_over(service, user, group=group)
    service.wait(service.say(line.user(), "me too", group=group), "completed", "with_staff")
    staff.rpc("conversations.send", conversation=conversation, text="Hello, all")
    wait_for(lambda: line.texts(group) == [CALLED, "Hello, all"])
    assert service.ask(user, "alone") == "re: alone"


def test_a_forwarded_bot_gets_nothing_while_staff_have_the_chat(service, staff, line, user):
    with serving(lambda _: (200, {}, {})) as bot:
        service.employee(runtime={"provider": "webhook", "url": bot.url})
        staff.rpc("conversations.give_back", conversation=hand_over(service, user))
        service.wait(service.say(user, "for the bot"), "completed", None)
    events = [event for request in bot.requests for event in json.loads(request.body)["events"]]
    assert [event["message"]["text"] for event in events] == ["for the bot"]


def test_a_bots_late_reply_does_not_talk_over_staff(service, line, user):
    with serving(lambda _: (200, {}, {})) as bot:
        service.employee(runtime={"provider": "webhook", "url": bot.url})
        service.wait(event := service.say(user, "for the bot"), "completed")
        hand_over(service, user)
    reply = {"replyToken": event["replyToken"], "messages": [{"type": "text", "text": "from the bot"}]}
    headers = {"Authorization": f"Bearer {line.token}"}
    assert service.http.post(f"{service.admin_url}/v2/bot/message/reply", json=reply, headers=headers).ok
    service.wait(event, "completed", "with_staff")
    assert line.texts(user) == [CALLED]


def test_over_a_limit_staff_are_alerted_at_once_and_read_what_was_refused(service, staff, user, model):
    use_model(service, model)
    service.switch(sender_turns_per_hour=1)
    service.ask(user, "hello")
    service.wait(service.say(user, "my order"), "failed_before_dispatch")
    service.switch(sender_turns_per_hour=None)
    # Alerts of the same moment share one message, which links only to the first three.
    wait_for(lambda: not service.sql(UNSENT_HANDOVER_ALERTS))
    with serving(lambda _: (200, {}, {})) as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        conversation = hand_over(service, user)
        chat = staff.rpc("conversations.inspect", conversation=conversation)["chat"]
        wait_for(lambda: any(f"/conversations/{chat}".encode() in one.body for one in pager.requests), 20)
    assert "my order" in str(staff.rpc("conversations.inspect", conversation=conversation)["messages"])


def test_without_transcripts_staff_see_who_waits_and_no_text(service, staff, user):
    service.configure(transcripts={"enabled": False})
    conversation = hand_over(service, user)
    service.wait(service.say(user, "my secret"), "completed", "with_staff")
    listed = staff.rpc("conversations.list")
    assert [one["state"] for one in listed["conversations"] if one["conversation"] == conversation] == [
        "waiting"
    ]
    assert "my secret" not in json.dumps(
        [listed, staff.rpc("conversations.inspect", conversation=conversation)]
    )
    assert staff.refused("conversations.list", search="secret")["code"] == "transcripts_disabled"
    service.configure(transcripts={"enabled": True})
    assert not staff.rpc("conversations.list", search="my secret")["conversations"]


def test_what_is_refused(service, staff, user):
    service.ask(user, "hello")
    for text in (None, " ", "x" * 5001, 7):
        assert (
            staff.refused("conversations.send", conversation=mask(user), text=text)["code"]
            == "invalid_params"
        )
    assert staff.refused("conversations.take", conversation="#000")["code"] == "not_found"
    assert colleague(service, "employee").refused("conversations.list")["code"] == "forbidden"
    service.edit("agents/assistant/agent.toml", handover=None)
    assert staff.refused("conversations.take", conversation=mask(user))["code"] == "handover_disabled"
    assert service.ask(user, "真人客服") == "re: 真人客服"


def test_a_message_from_staff_survives_a_crash_and_shows_once(service, staff, line, user):
    service.ask(user, "hello")
    staff.rpc("conversations.take", conversation=mask(user))
    delivered(staff, mask(user), 2)
    # LINE shows it, and the service never hears so.
    line.fail("push", Fault(drop="after"), times=None)
    staff.rpc("conversations.send", conversation=mask(user), text="once")
    wait_for(lambda: "once" in line.texts(user))
    service.kill()
    line.heal()
    service.start()
    assert delivered(staff, mask(user), 3) == ["reply", "push", "push"]
    assert line.texts(user) == ["re: hello", CALLED, "once"]
    service.wait(service.say(user, "still there?"), "completed", "with_staff")


def test_the_chat_goes_back_in_time_and_says_so_if_nobody_came(service, staff, line, user):
    helped = line.user()
    hand_over(service, user)
    staff.rpc("conversations.take", conversation=hand_over(service, helped))
    service.advance(3601)
    wait_for(lambda: "have not reached you" in line.texts(user)[-1])
    assert [one["reason"] for one in alerts(service, user)] == ["keyword", "nobody_came"]
    assert service.ask(helped, "again") == "re: again"
    assert line.texts(helped) == [CALLED, "re: again"]


@pytest.mark.parametrize("asked", ["我要找真人客服", "a refund, please"])
def test_the_model_is_told_that_the_call_for_staff_is_over(service, staff, line, user, model, asked):
    use_model(service, model)
    service.wait(service.say(user, asked), "completed")
    wait_for(lambda: CALLED in line.texts(user))
    staff.rpc("conversations.give_back", conversation=mask(user))
    service.ask(user, "when do you open?")
    told = json.loads(model.requests[-1].body)["messages"][-1]
    assert re.search(r"⟦the chat was with our staff.*⟧\n⟦.*⟧\nwhen do you open\?", told["content"])

    service.ask(user, "thanks")
    *_, again, _, latest = json.loads(model.requests[-1].body)["messages"]
    assert again["content"] in told["content"] and "was with our staff" in again["content"]
    assert "was with our staff" not in latest["content"]
