"""What LINE is sent for an answer with pictures, choices and a program's own messages."""

import json
import re

import pytest

from simulator.line import Fault
from tests.judge import assert_sdk_accepts
from tests.service import Service, wait_for
from tests.workers.runtimes.turns import completion, serving

CAKE, MAP = "https://shop.example/photos/cake.jpg", "https://maps.example/shop.png"
BUBBLE = {
    "type": "bubble",
    "body": {"type": "box", "layout": "vertical", "contents": [{"type": "text", "text": "Order 7"}]},
}
FLEX = {"type": "flex", "altText": "Your order", "contents": BUBBLE}


@pytest.fixture(scope="module")
def server():
    with serving(lambda _: completion(server.answer)) as server:
        yield server


@pytest.fixture(scope="module")
def service(tmp_path_factory, server):
    with Service(tmp_path_factory.mktemp("answers")) as service:
        prefixes = {"image_prefixes": ["https://shop.example/photos/"]}
        service.employee(runtime={"provider": "openai_compat", "url": server.url}, model=prefixes)
        service.write("agents/assistant/SOUL.md", f"Our map is at {MAP}.")
        program = {"provider": "command", "command": ["cat", "answer"]}
        service.employee("program", runtime=program, model=prefixes, channels={"public_trigger": True})
        service.employee("parrot", channels={"public_trigger": True})
        service.access({"mention_only": True})
        yield service.start()
    assert_sdk_accepts(service.line.calls)
    assert not re.search(r"Traceback|_failed |shop\.example", service.log)


@pytest.fixture
def shown(service, server, line, user):
    """The messages of each request that LINE accepted, when the employee gives this answer."""

    def ask(answer, event=None):
        server.answer, before = answer, len(line.sent)
        service.write("agents/program/answer", answer)
        service.wait(service.post(event or line.text(user, "hello")), "completed")
        return [sent.messages for sent in line.sent[before:]]

    return ask


def text(words, **more):
    return {"type": "text", "text": words, **more}


def image(address):
    return {"type": "image", "originalContentUrl": address, "previewImageUrl": address}


def choices(*labels):
    actions = [{"type": "message", "label": label[:20], "text": label} for label in labels]
    return {"quickReply": {"items": [{"type": "action", "action": action} for action in actions]}}


def block(*messages):
    return f"```line-messages\n{json.dumps(messages)}\n```"


def test_a_model_shows_pictures_and_choices_and_remembers_them(shown, server):
    answer = f"**Cake**\n![cake]({CAKE})\nFind us:\n![map]({MAP})\n[[choices: Order | No, thanks]]"
    last = image(MAP) | choices("Order", "No, thanks")
    assert shown(answer) == [[text("Cake"), image(CAKE), text("Find us:"), last]]
    shown("fine")
    first, second = (request.json["messages"] for request in server.requests[-2:])
    assert first[0] == second[0] and second[2]["content"] == answer.replace("**", "")
    assert all(told in first[0]["content"] for told in ("[[choices:", "![", "https://shop.example/photos/"))


def test_a_picture_from_elsewhere_and_markers_in_code_are_text(shown):
    [[said]] = shown(f"![cake]({CAKE}?q=secret)\n\n{block(FLEX)}\n\n```\n![a]({CAKE})\n[[choices: A]]\n```")
    assert said == text(
        f"cake ( {CAKE}?q=secret )\n\n{json.dumps([FLEX])}\n\n`![a]({CAKE})`\n`[[choices: A]]`"
    )


def test_echo_has_no_markers(shown, line, user):
    typed = f"{block(FLEX)}\n[[choices: A]]"
    assert shown("", line.text(user, f"@parrot {typed}")) == [[text(typed)]]


def test_choices_stay_on_the_last_message_of_a_split_answer_with_a_file(shown, service):
    service.write("agents/assistant/price_list_.txt", "1")
    long = "A choice of more than twenty characters"
    first, [last] = shown("字" * 26000 + f"\n[[choices: A | {long}]]\n📎DELIVER:price_list_.txt")
    assert first == [text("字" * 5000)] * 5
    assert "price_list_.txt" in last["text"] and last == text(last["text"], **choices("A", long))


def test_choices_alone_and_choices_that_no_buttons_can_show(shown):
    assert shown("[[choices: A | B]]") == [[text("• A\n• B", **choices("A", "B"))]]
    for labels in (list("ABCDEFGHIJKLMN"), ["x" * 20 + "1", "x" * 20 + "2"], ["x" * 301]):
        listed = "\n".join(f"• {label}" for label in labels)
        assert shown(f"Pick\n[[choices: {' | '.join(labels)}]]") == [[text("Pick"), text(listed)]]


def test_many_pictures_cost_no_push(shown):
    addresses = [f"https://shop.example/photos/{number}.jpg" for number in range(6)]
    [[words, *pictures]] = shown("\n".join(f"Cake {one[-5]}\n![]({one})" for one in addresses))
    assert pictures == [image(one) for one in addresses[:4]]
    assert all(part in words["text"] for part in ("Cake 0", "Cake 5", *addresses[4:]))


def test_a_program_gives_any_message_and_a_bad_one_becomes_text(shown, line, user):
    def of_program(answer):
        [messages] = shown(answer, line.text(user, "@program hello"))
        return messages

    assert of_program(f"Here\n{block(FLEX)}\n[[choices: Pay]]") == [text("Here"), FLEX | choices("Pay")]
    assert of_program(block(text("a", **choices("A")), FLEX)) == [text("a"), FLEX | choices("A")]
    too_wide = FLEX | {"contents": {"type": "carousel", "contents": [BUBBLE] * 13}}
    bad = block(too_wide, image("http://a.example/a.jpg"), 7, FLEX)
    assert of_program(bad) == [text("Your order"), text("http://a.example/a.jpg"), FLEX]
    assert of_program("Sorry\n```line-messages\n{oops\n```") == [text("Sorry")]
    assert of_program("![](https://shop.example/photos/糕.jpg)") == [
        image("https://shop.example/photos/%E7%B3%95.jpg")
    ]


@pytest.mark.parametrize(("endpoint", "age"), [("reply", 0), ("push", 120)])
def test_an_answer_that_line_refuses_goes_as_text(shown, line, user, endpoint, age):
    line.fail(endpoint, Fault(status=400))
    event = line.text(user, "@program hello", age=age)
    answer = f"Here\n![]({CAKE})\n{block(FLEX)}\n[[choices: Pay]]"
    assert shown(answer, event) == [[text(f"Here\n\n{CAKE}\n\nYour order\n• Pay")]]
    assert line.sent[-1].via == endpoint


def test_plain_text_that_line_refuses_is_not_sent_again(service, line, user):
    line.fail("reply", Fault(status=400))
    service.wait(service.say(user, "@parrot hello"), "undelivered", "reply_rejected")


def test_in_a_group_an_answer_quotes_its_question_and_a_tap_is_heard(shown, line, user):
    group = line.group(user)
    question = line.text(user, "@assistant which?", group)
    [[picture, words]] = shown(f"![]({CAKE})\nThis?\n[[choices: Yes]]", question)
    assert picture == image(CAKE) and words["quoteToken"] == question["message"]["quoteToken"]
    tap = line.postback(None, words["quickReply"]["items"][0]["action"]["data"], group)
    assert shown("Good", tap) == [[text("Good")]]
    line.fail("reply", Fault(status=400, message="Quote token is invalid"))
    assert shown(f"Again\n![]({CAKE})", line.text(user, "@assistant hm?", group)) == [
        [text("Again"), image(CAKE)]
    ]


@pytest.mark.parametrize("refused", [False, True])
def test_a_waiting_answer_keeps_its_choices_before_a_notice_or_goes_as_text(
    service, server, line, user, refused
):
    server.answer = "Which?\n[[choices: A]]"
    line.fail("push", Fault(status=429, message="You have reached your monthly limit."))
    service.wait(event := service.say(user, "hello", age=120), "undelivered", "push_quota_exceeded")
    line.fail("reply", Fault(status=400), times=int(refused))
    service.say(user, "/whoami")
    if refused:
        wait_for(lambda: line.texts(user))
        service.say(user, "/whoami")
    service.wait(event, "completed")
    first, last = line.sent[-1].messages
    assert (first, last.get("quickReply")) == (
        (text("Which?\n• A"), None) if refused else (text("Which?"), choices("A")["quickReply"])
    )
