"""`auto_retry`: a parked event goes on by itself once its cause is gone, if nothing can happen twice."""

import pytest

from ingress.config.settings import Settings
from ingress.inbox import quotas, usage
from ingress.inbox.storage.connection import Inbox
from ingress.operations import auto_retry
from simulator.line import Fault
from tests.ingress.delivery.test_sender import hurry
from tests.service import wait_for

AGENT = "agents/assistant/agent.toml"


def retry_now(service):
    """Make one pass. Returns how many events it put back in line."""
    settings = Settings(service.home)
    with Inbox(service.home) as inbox, inbox.transaction():
        inbox.now = service.now()
        return auto_retry.apply(inbox, settings, auto_retry.due(inbox, settings))


def read_quota(service, limit, used):
    with Inbox(service.home) as inbox, inbox.transaction():
        inbox.now = service.now()
        quotas.store(inbox, Settings(service.home).latest().accounts.usable[0].name, limit, used)


def test_messages_are_answered_in_order_once_the_settings_are_mended(service, line, user):
    service.switch(auto_retry=True)
    good = (service.home.root / AGENT).read_text()
    service.start().write(AGENT, "[agent")
    events = [service.say(user, text) for text in ("one", "two")]
    service.wait(events[0], "ready", "snapshot_unavailable")
    service.kill()
    service.advance(600)
    service.start()
    for event in events:
        service.wait(event, "quarantined", "snapshot_unavailable")
    assert retry_now(service) == 0
    service.write(AGENT, good)
    service.wait(events[0], "completed")
    wait_for(lambda: "two" in "".join(line.texts(user)))
    said = "".join(line.texts(user))
    assert said.index("one") < said.index("two")
    assert service.sql("SELECT DISTINCT action, actor FROM ingress_resolutions") == [
        {"action": "retry", "actor": "auto_retry"}
    ]


@pytest.mark.parametrize("access", ["", "[global]\nrequire_pairing = true"])
def test_a_kept_answer_is_sent_only_with_the_key_and_under_its_own_snapshot(service, line, user, access):
    service.scripted()
    event = service.start().say(user, "hold:a")
    wait_for(service.turns)
    service.write("access.toml", "[global")
    service.open_gate("a")
    service.wait(event, "undelivered", "revalidation_unavailable")
    service.stop()
    service.write("access.toml", access)
    assert retry_now(service) == 0
    service.switch(auto_retry=True)
    assert retry_now(service) == (0 if access else 1)
    if not access:
        service.start().wait(event, "completed")
        assert (line.texts(user), len(service.turns())) == (["re: hold:a"], 1)


def test_a_raised_budget_frees_refused_messages_within_the_senders_cap(service, user):
    service.switch(auto_retry=True, sender_turns_per_hour=2)
    service.employee(
        runtime={"provider": "openai_compat", "url": "http://127.0.0.1:9/v1"},
        model={"preferred": "any", "input_cents_per_million": 1, "output_cents_per_million": 1},
        budget={"monthly_limit_cents": 3},
    )
    service.start()
    with Inbox(service.home) as inbox, inbox.transaction():
        usage.add(inbox, "assistant", usage.Usage(cents=5), None)
    for _ in range(3):
        service.wait(service.say(user, "hi"), "failed_before_dispatch", "budget_exceeded")
    service.stop()
    assert retry_now(service) == 0
    service.employee(budget={"monthly_limit_cents": 50})
    assert retry_now(service) == 2


def test_an_answer_is_pushed_once_more_when_there_is_quota_again(service, line, user):
    service.switch(auto_retry=True)
    line.quota = 0
    service.wait(event := service.start().say(user, "hi", age=70), "undelivered", "push_quota_exceeded")
    service.stop()
    read_quota(service, 200, 199)
    assert retry_now(service) == 0
    read_quota(service, 3000, 199)
    assert retry_now(service) == 1
    line.quota = 3000
    service.start().wait(event, "completed")
    assert line.texts(user) == ["hi"]


def test_a_push_in_doubt_is_sent_again_under_its_key_once_line_answers(service, line, user):
    service.switch(auto_retry=True)
    line.fail("push", Fault(drop="after"), times=None)
    hurry(service, event := service.start().say(user, "hi", age=70), "uncertain")
    service.stop()
    line.heal()
    assert retry_now(service) == 0
    read_quota(service, None, 0)
    assert retry_now(service) == 1
    service.start().wait(event, "completed")
    assert line.texts(user) == ["hi"]
