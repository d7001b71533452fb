"""A mistake in the settings holds the events that it concerns, loudly, until it is mended."""

import shutil

import pytest

from ingress.config.schema import Mistake
from ingress.config.settings import Settings
from ingress.platform.home import Home
from tests.service import wait_for

WAITING = ("ready", "settings_mistake")


def alerted(service, words):
    return wait_for(lambda: [one for one in service.logged("channel_ingress_settings") if words in one])


def test_a_typing_mistake_in_default_agent_is_mended_an_hour_later(service, line, user):
    service.scripted()
    running = service.start().say(user, "hold:a")
    wait_for(service.turns)
    service.configure(general={"default_agent": "asistant"})
    service.open_gate("a")
    later = service.say(other := line.user(), "later")
    wait_for(lambda: service.row(running)["held_for"] and service.row(later)["held_for"])
    alerted(service, "agents/asistant/agent.toml")
    service.step_clock(3600)
    service.configure(general={"default_agent": "assistant"})
    service.wait(running, "completed")
    service.wait(later, "completed")
    assert (line.texts(user), line.texts(other)) == (["re: hold:a"], ["re: later"])
    assert service.turns() == ["hold:a", "later"]


def test_an_employee_that_is_made_later_gets_its_messages_and_a_removed_one_does_not(service, line, user):
    service.configure(general={"default_agent": "desk"})
    service.wait(early := service.start().say(user, "early"), *WAITING)
    service.employee("desk")
    assert service.wait(early, "completed")["agent"] == "desk"
    shutil.rmtree(service.home.agents / "desk")
    service.wait(service.say(user, "late"), "quarantined", "account_route_authorization_changed")


def test_a_misspelt_key_and_a_reboot_lose_nothing(service, line, user):
    service.employee("desk")
    service.configure(general={"default_agent": None, "default_agnt": "desk"})
    service.wait(event := service.start().say(user, "hi"), *WAITING)
    alerted(service, "default_agnt")
    assert service.http.get(f"{service.url}/healthz").status_code == 503
    service.stop()
    service.step_clock(20 * 3600)
    service.start().configure(general={"default_agent": "desk", "default_agnt": None})
    assert service.wait(event, "completed")["agent"] == "desk"
    assert len(line.texts(user)) == 1


def test_a_mistake_in_one_account_of_200_holds_only_that_account(service, line):
    accounts = [line.add_account() for _ in range(200)]
    good = [{"channel_token": one.token, "channel_secret": one.secret} for one in accounts]
    mistaken = [
        {**good[0], "agnet_id": "assistant"},
        {"channel_token": accounts[1].token, "channel_secrte": accounts[1].secret},
        {**good[2], "channel_token": "secret://file/missing"},
        {**good[3], "agent_id": "asistant"},
        {**good[4], "agent_id": 5},
    ]
    service.configure(channels={"line": {"accounts": mistaken + good[5:]}})
    service.start()
    events = [service.post(line.text(line.user(), "hi"), account=one) for one in accounts[:6]]
    service.wait(events[5], "completed", account=accounts[5])
    for event, account in zip(events[:5], accounts, strict=False):
        service.wait(event, *WAITING, account=account)
    alerted(service, "accounts[0]: unknown key agnet_id")
    service.step_clock(3600)
    service.configure(channels={"line": {"accounts": good}})
    for event, account in zip(events, accounts, strict=False):
        service.wait(event, "completed", account=account)
    assert len(line.sent) == 6


def test_what_is_salvaged_of_a_file_with_mistakes(tmp_path):
    (tmp_path / "config.toml").write_text(
        '[gateway]\nprot = 8080\nadmin_port = 8081\ncolour = "red"\n'
        '[channel_ingres]\nline_workers = 3\nretention_days = "many"\n'
        '[channels]\nline_channel_token = "t"\nline_channel_secrt = "s"\nline_api_url = "nowhere"\n'
    )
    view = Settings(Home(tmp_path)).latest()
    config, (account,) = view.salvaged_config, view.accounts.usable
    assert (config.gateway.port, config.gateway.admin_port, account.secret) == (8080, 8081, "s")
    assert (config.channel_ingress.line_workers, config.channel_ingress.retention_days) == (3, 90)
    with pytest.raises(Mistake, match="prot"):
        view.config  # noqa: B018
    # The token must not go to the default address in place of the one that was meant.
    with pytest.raises(Mistake):
        view.client(account)
