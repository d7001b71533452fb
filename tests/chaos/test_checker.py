"""Each rule on a small history that breaks it, and on the nearest one that does not."""

import pytest

from tests.chaos.checker import check
from tests.chaos.ledger import Act, Authority, Ledger, Message, Shown, Turn


@pytest.fixture
def ledger():
    """Two messages of one chat, posted at 1, which run from 10 and from 20 and are answered."""
    ledger = Ledger()
    ledger.authorities["chat"] = [Authority("ann", 1, since=0)]
    for n, tag in enumerate("ab"):
        ledger.messages[tag] = Message(tag, "chat", n, tag, f"token {tag}", 1, acknowledged=True)
        ledger.listed[tag] = {"seq": n, "status": "completed", "reason": None}
        ledger.turns.append(Turn("ann", [tag], 1, started=10 * n + 10, ended=10 * n + 15))
        ledger.shown.append(Shown("chat", f"turn {n} part 0", f"token {tag}", 10 * n + 16))
    assert check(ledger) == []
    return ledger


def broken(ledger):
    return {violation.rule for violation in check(ledger)}


@pytest.mark.parametrize("status", ["completed", "ready", "closed"])
def test_a_message_without_an_answer_is_lost_unless_it_is_parked(ledger, status):
    del ledger.shown[1]
    ledger.listed["b"]["status"] = status
    assert broken(ledger) == {"lost"}
    ledger.listed["b"]["status"] = "undelivered"
    assert not broken(ledger)


def test_part_of_an_answer_is_no_answer(ledger):
    ledger.turns[1].parts = 2
    assert broken(ledger) == {"lost"}


def test_a_second_run_needs_a_consent_that_came_before_it(ledger):
    ledger.turns.append(Turn("ann", ["b"], 1, 30, 35))
    ledger.shown.append(Shown("chat", "turn 2 part 0", None, 36))
    for act in (Act("rerun", 37, True), Act("rerun", 29, True, refused=True), Act("resend", 29)):
        ledger.acts["b"][1] = act
        assert broken(ledger) == {"ran_twice", "shown_twice"}
    ledger.acts["b"][1] = Act("rerun", 29, True)
    assert not broken(ledger)


def test_only_a_picked_up_answer_may_come_after_a_later_one(ledger):
    ledger.shown.reverse()
    assert broken(ledger) == {"order"}
    ledger.shown[1].reply_token = "a tap's"
    assert not broken(ledger)
    ledger.messages["a"].position = 2
    assert broken(ledger) == {"order"}


def test_an_answer_in_another_chat(ledger):
    ledger.shown[0].chat = "other"
    assert broken(ledger) == {"wrong_chat"}


@pytest.mark.parametrize(("changed_at", "rules"), [(22, {"authority"}), (25.5, set())])
def test_a_change_of_authority_during_a_turn_withholds_its_answer(ledger, changed_at, rules):
    ledger.authorities["chat"] = [Authority("ann", 1, 0, changed_at), Authority("ann", 2, changed_at)]
    assert broken(ledger) == rules


@pytest.mark.parametrize(("released_to", "rules"), [("bot", set()), ("ann", {"authority"})])
def test_a_bots_earlier_reply_serves_only_a_later_run_of_the_bot(ledger, released_to, rules):
    for turn in ledger.turns:
        turn.employee = "bot"
    ledger.authorities["chat"] = [Authority("bot", 1, 0, 21), Authority(released_to, 2, 21)]
    ledger.acts["b"][1] = Act("release", asked=22, duplicate_risk=True, confirmed=23)
    ledger.turns.append(Turn(released_to, ["b"], 1, 24, 30))
    assert broken(ledger) == rules


def test_a_turn_that_a_fallback_refused_may_run_again(ledger):
    ledger.turns.append(Turn("ann", ["b"], 1, 17, 18))
    assert broken(ledger) == {"ran_twice"}
    ledger.turns[-1].refused_by_fallback = True
    assert not broken(ledger)


def test_a_turn_by_the_wrong_employee(ledger):
    ledger.turns[0].employee = "bob"
    assert broken(ledger) == {"authority"}


def test_an_answer_from_a_turn_that_outlived_its_event(ledger):
    ledger.acts["b"][1] = Act("close", asked=22, confirmed=23)
    assert broken(ledger) == {"fencing"}


def test_closing_a_message_does_not_fence_one_that_a_restore_has_separated_from_it(ledger):
    ledger.turns[0].tags.append("b")
    ledger.acts["b"][1] = Act("rerun", 18, duplicate_risk=True, confirmed=19)
    ledger.acts["a"][1] = Act("close", asked=22, confirmed=23)
    assert not broken(ledger)


@pytest.mark.parametrize(("employee", "runs", "left"), [("repeater", 4, set()), ("ann", 2, {"ran_twice"})])
def test_a_retry_begins_a_new_run_only_under_safe_to_repeat(ledger, employee, runs, left):
    ledger.authorities["chat"].append(Authority(employee, 1, since=0))
    ledger.turns[1].employee = employee
    ledger.turns += [Turn(employee, ["b"], 1, 30 + n, 30.5 + n) for n in range(runs - 1)]
    assert broken(ledger) == {"ran_twice"}
    ledger.acts["b"][1] = Act("retry", 29)
    assert broken(ledger) == left


def test_a_damaged_database(ledger):
    ledger.integrity = "row 1 missing from index"
    assert broken(ledger) == {"integrity"}
