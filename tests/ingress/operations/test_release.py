"""Edits that void nothing, `release` after those that do, and offering only what would work."""

import os
import time

import pytest

from ingress.inbox import events, halts, usage
from ingress.operations import reports, resolve
from ingress.platform.errors import Refused
from tests.dashboard import Visitor, admin
from tests.operating import OPS, approved, park
from tests.service import wait_for

CHANGED = "account_route_authorization_changed"
WITHHELD = "authorization_changed_before_delivery"


def act(inbox, settings, seq, action, **more):
    event = events.get(inbox, seq)
    seen = {"expected_revision": event.revision, "expected_attempt": event.attempt}
    params = {"ingress_id": event.id, **seen, "action": action, "note": "checked", **more}
    return resolve.resolve(inbox, settings, "admin@example.com", params)


def refusal(*arguments, **more):
    with pytest.raises(Refused) as raised:
        act(*arguments, **more)
    return raised.value


def test_edits_that_do_not_bear_on_a_message_void_nothing(service, line, user):
    service.scripted()
    service.employee(budget={"daily_cap_cents": 5})
    service.employee("other")
    own = {"channel_token": line.token, "channel_secret": line.secret, "agent_id": "assistant"}
    service.configure(
        channels={"line_channel_token": None, "line_channel_secret": None, "line": {"accounts": [own]}}
    )
    running = service.start().say(user, "hold:edit")
    wait_for(service.turns)
    service.wait_for_snapshot(behind := service.say(user, "next"))
    service.employee(budget={"daily_cap_cents": 500}, agent={"display_name": "Mei"})
    service.access(conversations={user: {"mention_only": True}})
    service.configure(general={"default_agent": "other"})
    service.open_gate("edit")
    service.wait(running, "completed")
    service.wait(behind, "completed")
    assert line.texts(user) == ["re: hold:edit", "re: next"]


def test_an_admin_releases_what_an_edit_held(service, inbox, settings, line, user, pager):
    service.scripted()
    service.scripted("other")
    # On a slow machine the chat would be blocked for long enough to get this notice.
    service.employee(messages={"delayed": ""})
    running = service.start().say(user, "hold:edit")
    wait_for(service.turns)
    service.wait_for_snapshot(behind := service.say(user, "next"))
    service.configure(general={"default_agent": "other"})
    service.open_gate("edit")
    service.open_gate("edit", "other")
    withheld = service.wait(running, "undelivered", WITHHELD)
    held = service.wait(behind, "quarantined", CHANGED)
    service.advance(31)
    named = "which employee gets the message (route)"
    wait_for(lambda: len(pager.texts) == 2)
    assert all(named in text for text in pager.texts)
    shown = service.cli(*OPS, "show", held["id"]).stdout
    assert named in shown and f"release {held['id'][:12]}" in shown and "--retry" not in shown
    assert refusal(inbox, settings, held["seq"], "retry").code == "release_only"

    batch = ("batch", "--action", "release", "--status", "quarantined", "--note", "new employee")
    operator = admin(service)
    assert approved(service, operator, *batch)["applied"] == [held["id"]]
    service.wait(behind, "completed")
    (consent,) = reports.inspect(inbox, settings, held["id"])["retry_authorizations"]
    assert (consent["action"], consent["from_reason"]) == ("release", CHANGED)

    # The withheld answer was made by the old employee. It is never sent, and a new turn is a second one.
    story = reports.inspect(inbox, settings, withheld["id"])
    assert (story["actions"], story["needs_confirmation"]) == (["close", "release"], ["release"])
    assert named in str(refusal(inbox, settings, withheld["seq"], "resend"))
    assert refusal(inbox, settings, withheld["seq"], "release").code == "confirmation_required"
    approved(service, operator, "release", withheld["id"], "--note", "again", "--confirm-duplicate-risk")
    service.wait(running, "completed")
    assert service.turns("other") == ["next", "hold:edit"]
    assert line.texts(user) == ["re: next", "re: hold:edit"]


def test_release_needs_an_admitted_sender_and_the_same_channel(service, inbox, settings, line, user):
    event = park(inbox, line, "quarantined", CHANGED, user=user)
    for rules in ({"blocked_users": [user]}, {"blocked_users": [], "require_pairing": True}):
        service.access(rules)
        assert refusal(inbox, settings, event.seq, "release").code == "sender_not_admitted"
    service.write("access.toml", "")
    other = line.add_account()
    service.configure(channels={"line_channel_token": other.token, "line_channel_secret": other.secret})
    assert refusal(inbox, settings, event.seq, "release").code == "another_channel"
    assert reports.inspect(inbox, settings, event.id)["actions"] == ["close"]


def test_release_takes_no_snapshot_of_a_half_written_file(service, inbox, settings, line, user, monkeypatch):
    event = park(inbox, line, "quarantined", CHANGED, user=user)
    monkeypatch.setattr("ingress.platform.clock.steady", lambda: 0)
    service.write("access.toml", "[global]\n")
    # A time in the future keeps the edit fresh, however slowly this test runs.
    os.utime(service.home.access, (time.time() + 3600,) * 2)
    assert refusal(inbox, settings, event.seq, "release").code == "settings_unsettled"
    service.write("access.toml", "[global]\nblocked_users = []\n")
    assert act(inbox, settings, event.seq, "release")["status"] == "ready"


def test_a_message_is_released_after_its_channel_s_secret_was_reissued(service, inbox, settings, line, user):
    service.switch(line_paused=True)
    service.start().wait_for_snapshot(event := service.say(user, "hi"))
    service.configure(channels={"line_channel_secret": "reissued"}, channel_ingress={"line_paused": False})
    held = service.wait(event, "quarantined", CHANGED)
    wait_for(lambda: "release" in reports.inspect(inbox, settings, held["id"])["actions"])
    act(inbox, settings, held["seq"], "release")
    service.wait(event, "completed")
    assert len(line.texts(user)) == 1


def test_the_dashboard_names_the_setting_and_releases(service, line, user):
    service.configure(general={"default_language": "zh-TW"}, channel_ingress={"line_paused": True})
    service.start().wait_for_snapshot(event := service.say(user, "hi"))
    service.employee(capabilities={"denied_tools": ["Bash"]})
    service.switch(line_paused=False)
    held = service.wait(event, "quarantined", CHANGED)
    visitor, path = Visitor(service), f"/events/{held['id']}"
    page = visitor.get(path).text
    assert "AI 員工不得使用的工具（capabilities.denied_tools）" in page
    assert 'value="release"' in page and 'value="retry"' not in page
    seen = {"expected_revision": held["revision"], "expected_attempt": held["attempt"]}
    assert "已允許放行" in visitor.post(path, action="release", note="checked", **seen).text
    service.wait(event, "completed")


def test_after_a_restore_a_release_needs_the_risk_confirmed(service, inbox, settings, line):
    event = park(inbox, line, "quarantined", CHANGED)
    assert reports.inspect(inbox, settings, event.id)["needs_confirmation"] == []
    service.home.restore_marker.touch()
    service.start()
    assert refusal(inbox, settings, event.seq, "release").code == "confirmation_required"


def test_a_turn_that_would_be_refused_is_not_offered(service, inbox, settings, line):
    model = {"provider": "openai_compat", "url": "http://127.0.0.1:9/v1"}
    prices = {"preferred": "m", "input_cents_per_million": 1, "output_cents_per_million": 1}
    service.employee(runtime=model, model=prices, budget={"daily_cap_cents": 5})
    event = park(inbox, line, "failed_before_dispatch", "budget_exceeded")
    with inbox.transaction():
        usage.add(inbox, "assistant", usage.Usage(cents=5), None)
    assert reports.list_events(inbox, settings)["events"][0]["actions"] == ["close"]
    assert refusal(inbox, settings, event.seq, "retry").code == "budget_exceeded"
    service.employee(budget={"daily_cap_cents": 50})
    with inbox.transaction():
        halts.halt(inbox, event.chat)
    assert "!RESUME" in service.cli(*OPS, "show", event.id).stdout
    assert refusal(inbox, settings, event.seq, "retry").code == "conversation_halted"
    with inbox.transaction():
        halts.resume(inbox, event.chat)
    assert act(inbox, settings, event.seq, "retry")["status"] == "ready"
