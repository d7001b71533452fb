"""Buttons in a group, where LINE names the sender of a message but need not name the sender of a postback."""

import pytest

from ingress.routing.intent import PICKUP_DATA
from tests.workers.test_decisions import APPROVE


def tap(line, member, group, button):
    action = button["action"]
    if action["type"] == "message":
        return line.text(member, action["text"], group=group)
    return line.postback(None, action["data"], group=group)


@pytest.mark.parametrize(("language", "choice", "result"), [("en", 0, "yes"), ("zh-TW", 1, "no")])
def test_a_tap_on_a_card_decides_only_if_it_is_the_askers(service, line, user, language, choice, result):
    other, blocked = line.user(), line.user()
    group = line.group(user, other, blocked)
    service.configure(general={"default_language": language})
    service.scripted("sales")
    service.access({"blocked_users": [blocked], "mention_only": True}, bindings={user: "sales"})
    turn = service.start().say(user, f"@sales {APPROVE}", group=group)
    line.wait(lambda: line.sent)
    button = line.sent[0].messages[-1]["quickReply"]["items"][choice]
    for member, reason in (
        (blocked, "access_denied"),
        (other, "decision_unknown_request"),
        (user, "decision_applied"),
    ):
        service.wait(service.post(tap(line, member, group, button)), "completed", reason, timeout=10)
    service.wait(turn, "completed")
    assert result in line.texts(group)


def test_a_tap_without_a_name_picks_up_an_answer_under_an_allow_list(service, line, user):
    group = line.group(user)
    line.quota = 0
    service.access({"allowed_users": [user]})
    message = service.start().say(user, "hi", group=group, age=70)
    service.wait(message, "undelivered", "push_quota_exceeded")
    service.post(line.postback(None, PICKUP_DATA, group=group))
    service.wait(message, "completed", timeout=10)
    assert line.texts(group) == ["hi"]
    service.wait(service.post(line.postback(None, "other", group=group)), "completed", "access_denied")
