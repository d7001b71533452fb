"""The language of notices, and the owner's own words for them."""

import re
from pathlib import Path

import pytest

from ingress.config import messages, schema
from ingress.config.employee import AgentFile
from ingress.config.schema import Unreadable
from ingress.delivery import button
from ingress.routing import intent
from tests.receiver import Receiver
from tests.service import wait_for

REQUEST_ID = "0a1b2c3d-0000-4000-8000-000000000000"


def wording(**own):
    return messages.Wording("en", schema.structure("agent.toml", {"messages": own}, AgentFile).messages)


def test_the_docs_list_every_notice_with_its_placeholders():
    section = (Path(__file__).parents[2] / "docs/settings.md").read_text().split("### Notices")[1]
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", section.split("\n#")[0], re.MULTILINE)
    assert {name: re.findall(r"\{(\w+)\}", cell) for name, cell in rows} == {
        name: list(notice.placeholders) for name, notice in messages.NOTICES.items()
    }


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"welcom": "hi"}, "messages: unknown key welcom (did you mean welcome?)"),
        ({"welcome": "hi {姓名}"}, "welcome takes no placeholder, but has {姓名}"),
        ({"file_ready": "{file}"}, "file_ready has no placeholder {file}, only {name}"),
        ({"welcome": False}, "welcome: must be a quoted string"),
        ({"tool_approval": "May I?"}, "tool_approval must contain {details}"),
    ],
)
def test_a_mistake_in_the_owners_words_is_named(own, cause):
    with pytest.raises(Unreadable, match=re.escape(cause)):
        wording(**own)


def test_other_braces_are_sent_as_they_are():
    own = wording(file_ready="} {name} {} {name.x} {name!r:>9} :-{")
    assert own.say(messages.FILE_READY, name="{a}") == "} {a} {} {name.x} {name!r:>9} :-{"


def test_a_bot_has_only_the_words_that_its_owner_wrote():
    own = wording(turn_failed="Oops")
    assert own.say_if_written(messages.TURN_FAILED) == "Oops"
    assert own.say_if_written(messages.TURN_INTERRUPTED) == ""


def test_the_owners_words_on_the_pickup_button_stay_within_the_limits_of_line():
    [card] = button.card(wording(still_working="x" * 500, get_answer_label="y" * 30))
    assert (len(card["template"]["text"]), len(card["template"]["actions"][0]["label"])) == (160, 20)
    assert button.card(wording(still_working="")) == []


@pytest.mark.parametrize("language", ["zh-TW", "en", "ja", "th"])
def test_what_a_button_types_in_a_group_is_a_decision(language):
    labels = map(messages.Wording(language).say, (messages.APPROVE_LABEL, messages.DENY_LABEL))
    assert [intent.of_text(f"{label} {REQUEST_ID}").name for label in labels] == ["approved", "denied"]


def test_the_language_is_the_employees_else_the_accounts_else_the_default(service, line, user):
    service.configure(general={"default_language": "th"})
    assert service.start().ask(user, "/whoami").startswith("LINE ID ของคุณ")
    assert "Service: running" in service.cli("status").stdout
    service.configure(channels={"line_language": "JA"})
    assert service.ask(user, "/whoami").startswith("お客様の LINE ID")

    shop = line.add_account()
    entry = {"channel_token": shop.token, "channel_secret": shop.secret, "language": "zh-TW"}
    service.configure(channels={"line": {"accounts": [entry]}})
    service.wait(service.post(line.text(user, "/whoami"), account=shop), "completed", account=shop)
    assert line.texts(user)[-1].startswith("你的 LINE ID")

    # Neither setting is part of a snapshot, so a message that waits meanwhile still runs.
    service.switch(line_paused=True)
    service.wait_for_snapshot(waiting := service.say(user, "/whoami"))
    service.employee(agent={"language": "en"}, messages={"welcome": "Hello"})
    service.switch(line_paused=False)
    service.wait(waiting, "completed")
    assert line.texts(user)[-1].startswith("Your LINE id")


def test_the_owner_welcomes_rewords_and_silences(service, line, user):
    service.scripted()
    service.start().wait(service.post(line.event("follow", user)), "completed", "nothing_to_answer")
    own = {"welcome": "Hello :-}", "turn_failed": "", "forgotten": "", "approve_label": "Yes, please"}
    service.employee(messages=own)
    group = line.group(user)
    for event in (line.event("follow", user), line.event("join", None, group)):
        service.wait(service.post(event), "completed")
    service.wait(service.say(user, "fail"), "undelivered", "turn_failed")
    service.wait(service.say(user, "/new"), "completed")
    assert (line.texts(user), line.texts(group), service.turns()) == (["Hello :-}"], ["Hello :-}"], ["fail"])

    turn = service.say(user, "sh:duduclaw turn approve 'Delete it?' >/dev/null && echo done", group=group)
    card = wait_for(lambda: line.sent[-1].messages[-1].get("quickReply"))
    yes = card["items"][0]["action"]
    assert yes["label"] == "Yes, please"
    service.wait(service.say(user, yes["text"], group=group), "completed", "decision_applied")
    service.wait(turn, "completed")
    assert "done" in line.texts(group)


def test_a_bots_follower_is_welcomed_only_in_the_owners_words(service, line, user):
    with Receiver() as bot:
        service.employee(runtime={"provider": "webhook", "url": bot.url})
        service.start().wait(service.post(line.event("follow", stranger := line.user())), "completed")
        service.employee(messages={"welcome": "Hello"})
        service.wait(service.post(line.event("follow", user)), "completed")
        assert (line.wait(lambda: line.texts(user)), line.texts(stranger)) == (["Hello"], [])
        assert [event["type"] for event in bot.events] == ["follow", "follow"]
