"""An unsend that meets a turn, a download, a merge or an operator's action half-way."""

import threading

import pytest

from ingress.inbox import events, runs
from ingress.inbox.storage.connection import Inbox
from simulator.line import Fault
from tests.service import wait_for


def requeue(service, event, action):
    with Inbox(service.home) as inbox, inbox.transaction():
        parked = events.get(inbox, service.row(event)["seq"])
        runs.requeue(inbox, parked, runs.Consent(action, "admin", "note"))


@pytest.mark.parametrize(
    ("refusal", "status"),
    [
        (Fault(status=429, message="You have reached your monthly limit."), "closed"),
        (Fault(status=400), "undelivered"),
    ],
)
def test_an_answer_that_is_parked_after_the_unsend_is_not_kept(service, line, user, refusal, status):
    service.scripted()
    line.fail("push", refusal)
    message = service.start().say(user, "regretted hold:late", age=70)
    wait_for(service.turns)
    service.post(line.unsend(message))
    service.open_gate("late")
    service.wait(message, status)
    wait_for(lambda: not service.stored("regretted"), 10)


def test_the_other_messages_of_an_erased_answer_can_still_be_answered(service, line, user):
    line.quota = 0
    kept, regretted = line.text(user, "kept", age=70), line.text(user, "regretted", age=70)
    service.start().post(kept, regretted)
    service.wait(kept, "undelivered", "push_quota_exceeded")
    service.post(line.unsend(regretted))
    service.wait(kept, "undelivered", "unsent")
    wait_for(lambda: not service.stored("regretted"))
    requeue(service, kept, "rerun")
    service.wait(kept, "undelivered", "push_quota_exceeded")
    service.ask(user, "next")
    assert line.texts(user) == ["kept", "next"]


def test_messages_that_have_had_their_turn_are_not_set_free_to_run_again(service, line, user):
    service.scripted()
    line.fail("reply", Fault(status=400))
    leader, follower = line.text(user, "regretted"), line.text(user, "order a cake")
    service.start().post(leader, follower)
    service.wait(leader, "undelivered")
    service.access({"blocked_users": [user]})
    requeue(service, leader, "resend")
    service.wait(leader, "quarantined")
    service.access({"blocked_users": []})
    service.post(line.unsend(leader))
    assert [service.row(event)["status"] for event in (leader, follower)] == ["quarantined", "merged"]
    wait_for(lambda: not service.stored("regretted"))
    assert len(service.turns()) == 1


def test_a_download_that_ends_after_the_unsend_leaves_no_file(service, line, user):
    service.scripted()
    line.fail("content", Fault(hold=(release := threading.Event())))
    photo = service.start().post(line.media(user, "image", b"picture"))
    line.wait(lambda: line.calls)
    # Not line.unsend, which would also withdraw the content that LINE is about to hand over.
    service.post(line.event("unsend", user, unsend={"messageId": photo["message"]["id"]}))
    wait_for(lambda: service.sql("SELECT at FROM ingress_unsent WHERE erased"))
    release.set()
    wait_for(lambda: service.logged("lease_lost"))
    assert list(service.home.agents.glob("*/attachments/*/*")) == []
