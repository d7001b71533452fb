"""Each of the customer's rules on a small history that breaks it, and on the nearest one that does not."""

import pytest

from tests.chaos.customer import BUTTON, CustomerChecker
from tests.chaos.ledger import Alert, Authority, Copy, Ledger, Message, Shown, StaffMessage, Turn


@pytest.fixture
def ledger():
    """Two messages of one chat, posted at 1 and 2, which run from 10 and 20, and are answered and copied."""
    ledger = Ledger()
    ledger.authorities["chat"] = [Authority("ann", 1, since=0)]
    for n, tag in enumerate("ab"):
        ledger.messages[tag] = Message(tag, "chat", n, tag, tag, n + 1, True, "shop", event_id=tag)
        ledger.listed[tag] = {"seq": n, "status": "completed", "reason": None, "conversation": "#chat"}
        ledger.turns.append(Turn("ann", [tag], 1, started=10 * n + 10, ended=10 * n + 15))
        ledger.shown.append(Shown("chat", f"turn {n} part 0", tag, 10 * n + 16, "shop"))
        ledger.copies.append(Copy(tag, has_token=False))
    assert not broken(ledger)
    return ledger


def broken(ledger):
    return {violation.rule for violation in CustomerChecker(ledger).violations()}


def park(ledger, reason):
    del ledger.shown[1]
    ledger.listed["b"] |= {"status": "undelivered", "reason": reason, "actions": ["close", "resend"]}
    ledger.feed.append({"reason": reason, "count": 1})
    ledger.alerts.append(Alert(f"No answer [{reason}].", 30))


def test_a_parked_message_must_wait_for_a_person(ledger):
    park(ledger, "push_rejected")
    assert not broken(ledger)
    ledger.listed["b"]["actions"] = []
    assert broken(ledger) == {"unanswered"}


def test_an_answer_that_no_tap_has_brought(ledger):
    park(ledger, "awaiting_pickup")
    assert broken(ledger) == {"unanswered"}


@pytest.mark.parametrize("record", ["feed", "alerts"])
def test_a_parked_message_is_reported_in_the_feed_and_on_the_channel(ledger, record):
    park(ledger, "push_rejected")
    getattr(ledger, record).clear()
    assert broken(ledger) == {"silence"}


def test_an_answer_waits_for_a_tap_only_behind_a_button(ledger):
    ledger.parkings["b"]["awaiting_pickup"] = 25
    assert broken(ledger) == {"silence"}
    ledger.shown.append(Shown("chat", BUTTON, "b", 22))
    assert not broken(ledger)


def test_an_outage_is_reported_while_it_lasts(ledger):
    ledger.outages.append(("key_rejected", 40, 80))
    ledger.alerts.append(Alert("[key_rejected]", 81))
    assert broken(ledger) == {"silence"}
    ledger.alerts.append(Alert("[key_rejected]", 50))
    assert not broken(ledger)


def test_a_message_is_left_to_staff_only_if_they_were_asked_for_and_called(ledger):
    del ledger.shown[1], ledger.turns[1]
    ledger.listed["b"]["reason"] = "with_staff"
    assert broken(ledger) == {"lost"}
    ledger.asked_for_staff["chat"] = 2
    assert broken(ledger) == {"silence"}
    ledger.feed.append({"reason": "keyword", "conversation": "#chat"})
    assert not broken(ledger)


@pytest.mark.parametrize("reason", ["account_route_authorization_changed", "turn_failed"])
def test_parking_needs_a_cause(ledger, reason):
    ledger.parkings["b"][reason] = 5
    assert broken(ledger) == {"needless"}
    ledger.authorities["chat"].append(Authority("ann", 2, since=3))
    ledger.failed_calls.add("b")
    assert not broken(ledger)


def test_a_failed_call_is_a_cause_only_for_the_messages_of_its_burst(ledger):
    ledger.parkings["a"]["turn_failed"] = 5
    ledger.failed_calls.add("b")
    assert broken(ledger) == {"needless"}
    ledger.listed["b"] |= {"status": "merged", "merged_into": 0}
    assert not broken(ledger)


def test_an_unsent_message_is_in_no_file_and_no_later_turn(ledger):
    message = ledger.messages["a"]
    message.secret, message.unsend_id, message.unsent = "word", "unsend", 1.5
    assert not broken(ledger)
    ledger.secrets_found["word"] = ["sessions.db"]
    assert broken(ledger) == {"unsend"}
    ledger.secrets_found.clear()
    ledger.turns[0].tags.append("b")
    assert "unsend" in broken(ledger)


def test_a_yes_needs_its_users_tap(ledger):
    ledger.turns[1].approved, ledger.approvals[0] = True, 12
    assert broken(ledger) == {"consent"}
    ledger.approvals[1] = 22
    assert not broken(ledger)


def test_a_damaged_file(ledger):
    ledger.turns[0].whole_files = False
    assert broken(ledger) == {"attachment"}


def test_an_answer_from_another_account(ledger):
    ledger.shown[0].account = "clinic"
    assert broken(ledger) == {"wrong_chat"}


@pytest.mark.parametrize(
    ("order", "token", "rules"),
    [("aba", False, []), ("ba", False, ["copies"]), ("a", False, ["copies"]), ("ab", True, ["copies"])],
)
def test_copies_may_repeat_but_not_overtake_go_missing_or_carry_a_token(ledger, order, token, rules):
    ledger.copies = [Copy(tag, token) for tag in order]
    assert broken(ledger) == set(rules)


def test_a_copy_may_be_late_only_if_a_restore_undid_its_unsend(ledger):
    ledger.copies.reverse()
    ledger.messages["a"].unsend_id = "unsend"
    assert broken(ledger) == {"copies"}
    ledger.forgotten.add("unsend")
    assert not broken(ledger)


def test_a_turn_while_staff_have_the_chat(ledger):
    ledger.with_staff["chat"].append((1.5, 21))
    assert broken(ledger) == {"handover"}


@pytest.mark.parametrize(
    ("chats", "rules"), [([], 1), (["chat"], 0), (["chat"] * 2, 1), (["chat", "other"], 1)]
)
def test_what_staff_write_is_shown_once_in_its_chat(ledger, chats, rules):
    ledger.from_staff["staff 0"] = StaffMessage("chat", "id")
    ledger.shown += [Shown(chat, "staff 0", None, 30) for chat in chats]
    assert broken(ledger) == ({"handover"} if rules else set())
