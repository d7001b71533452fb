"""The decision lane."""

import re

import pytest

from tests.service import wait_for

APPROVE = "sh:if duduclaw turn approve 'Delete it?'; then echo yes; else echo no; fi"


@pytest.fixture
def asking(service):
    service.scripted()
    service.switch(line_workers=1)
    return service.start()


def request_id(line, to):
    return line.wait(lambda: re.search(r"[0-9a-f-]{36}", " ".join(line.texts(to))))[0]


@pytest.mark.parametrize(
    ("word", "result"), [("確認 ", "yes"), ("Approve ", "yes"), ("取消", "no"), ("deny ", "no")]
)
def test_a_typed_decision_reaches_its_turn_while_every_slot_is_busy(asking, line, user, word, result):
    turn = asking.say(user, APPROVE)
    asked = request_id(line, user)
    asking.wait(asking.say(line.user(), "hold:never"), "dispatching")
    asking.wait(asking.say(user, word + asked.upper()), "completed", "decision_applied")
    asking.wait(turn, "completed")
    assert result in line.texts(user)


def test_a_tapped_decision_counts_once(asking, line, user):
    turn = asking.say(user, APPROVE + "; until [ -e gate-go ]; do sleep 0.02; done")
    asked = request_id(line, user)
    yes, no = (item["action"]["data"] for item in line.sent[0].messages[0]["quickReply"]["items"])
    assert yes == f"duduclaw:decide:apv:ok:{asked}"
    first, second = line.postback(user, yes), line.postback(user, no)
    asking.post(first, second)
    asking.wait(second, "completed", "decision_no_longer_pending")
    # The card, and a notice for each tap. A notice is sent after its event is completed.
    line.wait(lambda: len(line.sent) == 3)
    asking.open_gate("go")
    asking.wait(turn, "completed")
    assert line.texts(user)[-1] == "yes"


def test_only_the_asker_decides_and_only_there(asking, line, user):
    other = line.user()
    group = line.group(user, other)
    turn = asking.say(user, APPROVE, group=group)
    asked = request_id(line, group)
    for attempt in (line.text(other, f"approve {asked}", group=group), line.text(user, f"approve {asked}")):
        asking.wait(asking.post(attempt), "completed", "decision_unknown_request")
    asking.wait(asking.say(user, f"answer {asked} yes", group=group), "completed", "decision_wrong_kind")
    hedged = asking.say(user, f"approve {asked} unless it is big", group=group)
    asking.wait_for_snapshot(hedged)
    assert (asking.row(turn)["status"], asking.row(hedged)["lane"]) == ("dispatching", "ordinary")


def test_a_question_gets_its_answer_which_is_then_forgotten(asking, line, user):
    turn = asking.say(user, "sh:duduclaw turn ask 'Which colour?'")
    asking.say(user, f"回答 {request_id(line, user)} deep blue")
    asking.wait(turn, "completed")
    assert "deep blue" in line.texts(user)
    wait_for(lambda: not asking.stored("deep blue"))


def test_an_ignored_card_starves_nobody_and_expires_as_a_no(asking, line, user):
    turn = asking.say(user, APPROVE)
    request_id(line, user)
    assert asking.ask(line.user(), "hi") == "re: hi"
    asking.advance(601)
    asking.wait(turn, "completed")
    assert line.texts(user)[-1] == "no"
    assert asking.sql("SELECT status FROM ingress_decisions") == [{"status": "expired"}]


def test_a_card_that_cannot_be_shown_is_a_no(asking, line, user):
    line.quota = 0
    assert asking.ask(user, APPROVE) == "no"


def test_a_request_whose_run_dies_is_voided_with_a_word(asking, line, user):
    asking.say(user, APPROVE)
    asked = request_id(line, user)
    asking.signal("worker")
    line.wait(lambda: "lapsed" in line.texts(user)[-1])
    assert asking.sql("SELECT status FROM ingress_decisions") == [{"status": "voided"}]
    asking.wait(asking.say(user, f"approve {asked}"), "completed", "decision_no_longer_pending")


def test_an_admin_halts_and_resumes_a_conversation(service, line, user):
    admin = line.user()
    group = line.group(user, admin)
    service.scripted()
    service.access({"admin_users": [admin]})
    assert service.start().ask(user, "!STOP", group=group) == "re: !STOP"
    running = service.say(user, "hold:never", group=group)
    service.wait(running, "dispatching")
    service.say(admin, "!STOP", group=group)
    service.wait(running, "undelivered", "turn_interrupted")
    service.wait(service.say(user, "anyone?", group=group), "failed_before_dispatch", "conversation_halted")
    assert service.ask(user, "elsewhere") == "re: elsewhere"
    service.wait(service.say(admin, "!RESUME", group=group), "completed")
    service.wait(service.say(user, "again", group=group), "completed")
    assert "re: again" in line.texts(group) and "anyone?" not in service.turns()


def test_cards_on_one_worker_count_against_the_whole_service(service, line):
    service.scripted()
    service.switch(line_workers=2, line_worker_slots=32, line_paused=True)
    users = [line.user() for _ in range(24)]
    service.start().post(*(turns := [line.text(user, APPROVE) for user in users]))
    service.wait_for_snapshot(turns[-1])
    service.switch(line_paused=False)
    wait_for(lambda: len(line.sent) >= len(users), 90)
    # A turn that outlasts the cards' polling, after which any that was going to lapse has done so.
    assert service.ask(line.user(), "sh:sleep 0.3; echo done") == "done"
    service.post(*(line.text(user, f"approve {request_id(line, user)}") for user in users))
    for turn in turns:
        service.wait(turn, "completed")
    assert all("yes" in line.texts(user) for user in users)


@pytest.fixture
def bot_s_chat(service, user):
    """The default employee is a bot that is down, and the user may call one that asks."""
    service.employee(runtime={"provider": "webhook", "url": "http://127.0.0.1:9/"})
    service.scripted("helper")
    service.access({"admin_users": [user]})
    return service.start()


@pytest.mark.parametrize("tapped", [True, False])
def test_a_decision_in_a_bot_s_chat_reaches_the_employee_that_asked(bot_s_chat, line, user, tapped):
    turn = bot_s_chat.say(user, f"@helper {APPROVE}")
    asked = request_id(line, user)
    tap = line.postback(user, f"duduclaw:decide:apv:ok:{asked}")
    decision = bot_s_chat.post(tap if tapped else line.text(user, f"approve {asked}"))
    bot_s_chat.wait(decision, "completed", "decision_applied")
    bot_s_chat.wait(turn, "completed")
    assert "yes" in line.texts(user)


def test_a_stop_in_a_bot_s_chat_ends_another_employee_s_turn(bot_s_chat, user):
    bot_s_chat.wait(turn := bot_s_chat.say(user, "@helper hold:never"), "dispatching")
    bot_s_chat.say(user, "!STOP")
    bot_s_chat.wait(turn, "undelivered", "turn_interrupted")
    bot_s_chat.wait(bot_s_chat.say(user, "!RESUME"), "completed", "resume_applied")
