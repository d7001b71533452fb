"""Read and different is one thing; could not read is another."""

import os
import threading

import pytest

from ingress.config.settings import Settings
from ingress.inbox import events, runs
from ingress.inbox.storage.connection import Inbox
from ingress.platform.home import Home
from ingress.routing.snapshot import Changed, revalidate
from simulator.line import Fault
from tests.service import wait_for

CHANGED = "account_route_authorization_changed"
AGENT = "agents/assistant/agent.toml"


@pytest.fixture
def held(service, user):
    """A message with its snapshot, in a paused service."""
    service.switch(line_paused=True)
    service.employee("other")
    event = service.start().say(user, "hi")
    service.wait_for_snapshot(event)
    return event


def holds(service):
    with Inbox(service.home, read_only=True) as inbox:
        try:
            return bool(revalidate(Settings(service.home).latest(), inbox, events.get(inbox, 1)))
        except Changed:
            return False


def test_what_changes_a_snapshot_and_what_does_not(service, line, user, held):
    service.stop()
    stranger = line.user()
    changes = {
        "secret": lambda: service.configure(channels={"line_channel_secret": "new"}),
        "default": lambda: service.configure(general={"default_agent": "other"}),
        "binding": lambda: service.access(bindings={user: "other"}),
        "blocked": lambda: service.access({"blocked_users": [user]}),
        "not allowed": lambda: service.access({"allowed_users": [stranger]}),
        "admin": lambda: service.access({"admin_users": [user]}),
        "pairing": lambda: service.access({"require_pairing": True}),
        "status": lambda: service.employee(agent={"status": "paused"}),
        "tools": lambda: service.employee(capabilities={"allowed_tools": ["Bash"]}),
        "network": lambda: service.employee(container={"network_access": True}),
        "removed": lambda: (service.home.root / AGENT).unlink(),
    }
    harmless = {
        "token": lambda: service.configure(channels={"line_channel_token": "new"}),
        "mention": lambda: service.access(conversations={user: {"mention_only": True}}),
        "trigger": lambda: service.employee(agent={"trigger": "@x"}),
        "budget": lambda: service.employee(budget={"daily_cap_cents": 5}),
        "name": lambda: service.employee(agent={"display_name": "Mei"}),
        "same employee": lambda: service.access(bindings={user: "assistant"}),
        "new employee": lambda: service.employee("new", agent={"role": "main"}),
        "other employee": lambda: service.employee("other", capabilities={"allowed_tools": ["Bash"]}),
        "broken employee": lambda: service.write("agents/other/agent.toml", "[agent"),
        "persona": lambda: service.write("agents/assistant/SOUL.md", "Be brief."),
        "model": lambda: service.employee(model={"preferred": "large"}),
        "others": lambda: service.access({"blocked_users": [stranger], "admin_users": [stranger]}),
        "still allowed": lambda: service.access(
            {"allowed_users": [user, stranger]}, bindings={stranger: "other"}
        ),
        "switches": lambda: service.switch(line_late_reply="fail"),
    }
    originals = {name: (service.home.root / name).read_text() for name in ("config.toml", AGENT)}
    found = {}
    for name, change in (changes | harmless).items():
        change()
        found[name] = holds(service)
        for file, text in (originals | {"access.toml": ""}).items():
            service.write(file, text)
    assert found == dict.fromkeys(changes, False) | dict.fromkeys(harmless, True)


def test_a_changed_snapshot_is_quarantined_and_blocks_its_chat(service, line, user, held):
    service.access(bindings={user: "other"})
    later = service.say(user, "/help")
    service.switch(line_paused=False)
    service.wait(held, "quarantined", CHANGED)
    service.ask(line.user(), "another chat")
    assert (service.row(later)["status"], line.texts(user)) == ("ready", [])


def test_a_blocked_sender_s_backlog_can_be_closed_in_one_batch(service, line, user):
    spammer = line.user()
    group = line.group(user, spammer)
    spam = [line.text(spammer, "spam", group=group) for _ in range(4)]
    service.switch(line_paused=True)
    service.start().post(*spam, honest := line.text(user, "hi", group=group))
    service.wait_for_snapshot(honest)
    service.access({"blocked_users": [spammer]})
    service.switch(line_paused=False)
    first = service.wait(spam[0], "quarantined")
    assert service.row(spam[1])["status"] == "ready"
    with Inbox(service.home) as inbox, inbox.transaction():
        runs.close(inbox, events.get(inbox, first["seq"]), runs.Consent("close", "admin", "spam"))
    service.wait(spam[-1], "quarantined", CHANGED)
    assert service.row(honest)["status"] == "ready"


def test_unreadable_settings_back_off_before_they_quarantine(service, held):
    service.write(AGENT, "[agent")
    service.switch(line_paused=False)
    for failures, wait in enumerate((5, 10, 20, 40), 1):
        row = wait_for(lambda failures=failures: (row := service.row(held))["failures"] == failures and row)
        assert (row["status"], round(row["retry_at"] - row["updated_at"])) == ("ready", wait)
        service.advance(wait)
    service.wait(held, "quarantined", "revalidation_unavailable")


def test_settings_that_are_mended_in_time_lose_nothing(service, held):
    service.write("access.toml", "[global]\nblocked_user = []")
    service.switch(line_paused=False)
    service.wait(held, "ready", "revalidation_unavailable")
    service.write("access.toml", "")
    service.advance(5)
    service.wait(held, "completed")


@pytest.mark.parametrize("half", ['[agent]\nname = "assistant"\n', None])
def test_a_file_that_is_being_rewritten_is_waited_for(service, user, held, half):
    whole = (service.home.root / AGENT).read_text()
    # Dated ahead, the edit is fresh for a second after each process first sees it. That second never ends.
    service.clocks.steady.stop()
    if half:
        service.write(AGENT, half, settled=False)
        os.utime(service.home.root / AGENT, (service.now() + 60,) * 2)
    else:
        (service.home.root / AGENT).unlink()
        os.utime(service.home.agents / "assistant", (service.now() + 60,) * 2)
    service.switch(line_paused=False)
    wait_for(lambda: service.row(held)["retry_at"])
    service.write(AGENT, whole)
    assert service.wait(held, "completed")["revision"] == 3


def test_no_event_is_claimed_before_its_snapshot(service, line, user):
    good = (service.home.root / AGENT).read_text()
    service.start().write(AGENT, "[agent")
    event = service.say(user, "hi")
    row = service.wait(event, "ready", "snapshot_unavailable")
    assert (row["snapshot"], row["attempt"], round(row["retry_at"] - row["updated_at"])) == (None, 0, 5)
    service.write(AGENT, good)
    service.advance(5)
    service.wait(event, "completed")


def test_five_failed_snapshots_quarantine(service, user):
    service.start().write(AGENT, "[agent")
    event = service.say(user, "hi")
    for failures, wait in enumerate((5, 10, 20, 40), 1):
        wait_for(lambda failures=failures: service.row(event)["failures"] == failures)
        service.advance(wait)
    service.wait(event, "quarantined", "snapshot_unavailable")


@pytest.mark.parametrize(
    ("downtime", "secret", "reason"), [(301, None, "snapshot_unavailable"), (10, "new", CHANGED)]
)
def test_a_snapshot_is_not_made_up_after_downtime(service, user, downtime, secret, reason):
    good = (service.home.root / AGENT).read_text()
    service.start().write(AGENT, "[agent")
    service.wait(event := service.say(user, "hi"), "ready", "snapshot_unavailable")
    service.stop()
    service.write(AGENT, good)
    if secret:
        service.configure(channels={"line_channel_secret": secret})
    service.advance(downtime)
    service.start().wait(event, "quarantined", reason)


@pytest.mark.parametrize(
    ("access", "reason"),
    [
        ("[global", "revalidation_unavailable"),
        ("[global]\nrequire_pairing = true", "authorization_changed_before_delivery"),
    ],
)
def test_the_check_before_the_answer(service, line, user, access, reason):
    service.scripted()
    event = service.start().say(user, "hold:long")
    wait_for(service.turns)
    service.write("access.toml", access)
    service.open_gate("long")
    service.wait(event, "undelivered", reason)
    assert (line.sent, len(service.sql("SELECT seq FROM ingress_answers"))) == ([], 1)


def test_a_preset_is_in_the_snapshot_under_the_employee_s_own_file(service, user):
    service.edit("presets/desk/preset.toml", budget={"daily_cap_cents": 5, "monthly_limit_cents": 50})
    service.employee(agent={"preset": "desk"}, budget={"daily_cap_cents": 7})
    service.switch(line_paused=True)
    service.start().wait_for_snapshot(service.say(user, "hi"))
    resolved = (service.home.agent_resolved / "assistant.toml").read_text()
    assert "daily_cap_cents = 7" in resolved and "monthly_limit_cents = 50" in resolved
    service.edit("presets/desk/preset.toml", budget={"daily_cap_cents": 6})
    assert holds(service)
    service.edit("presets/desk/preset.toml", capabilities={"allowed_tools": ["Bash"]})
    assert not holds(service)


def test_revalidation_reads_no_other_employee(service, held, monkeypatch):
    service.configure(general={"default_agent": None})
    service.wait_for_snapshot(service.say(service.line.user(), "to the main employee"))
    for number in range(500):
        service.write(f"agents/e{number}/agent.toml", "[agent]")
    settings, looked_at, stat = Settings(Home(service.home.root)), [], os.stat
    with Inbox(service.home, read_only=True) as inbox, monkeypatch.context() as patch:
        patch.setattr(
            os, "stat", lambda path, **options: looked_at.append(str(path)) or stat(path, **options)
        )
        revalidate(settings.latest(), inbox, events.get(inbox, 2))
    assert {path.split("/agents/")[1] for path in looked_at if "/agents/" in path} == {"assistant/agent.toml"}


def test_a_download_does_not_carry_a_turn_past_a_change_of_authority(service, line, user):
    service.scripted()
    line.fail("content", Fault(hold=(release := threading.Event())))
    photo = service.start().post(line.media(user, "image", b"picture"))
    line.wait(lambda: line.calls)
    service.access({"blocked_users": [user]})
    release.set()
    service.wait(photo, "quarantined", "account_route_authorization_changed")
    assert service.turns() == []


def test_an_answer_that_was_saved_but_never_tried_is_still_checked_as_an_answer(service, line, user):
    service.scripted()
    event = service.start().say(user, "hold:a")
    wait_for(service.turns)
    service.write("access.toml", "[broken")
    service.open_gate("a")
    wait_for(lambda: service.sql("SELECT seq FROM ingress_answers"))
    service.kill()
    service.write("access.toml", f'[global]\nblocked_users = ["{user}"]')
    service.start().wait(event, "undelivered", "authorization_changed_before_delivery")
