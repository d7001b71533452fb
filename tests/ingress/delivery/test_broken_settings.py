"""While access.toml or an agent.toml is broken, the customer and the operator are still told."""

import pytest

from ingress.config.settings import Settings
from ingress.operations import notify
from ingress.platform.home import Home
from tests.ingress.delivery.test_waiting import notices
from tests.operating import Pager
from tests.service import wait_for

AGENT = "agents/assistant/agent.toml"
OWN_WORDS = "Please call us on 02-1234."


def test_the_last_readable_access_rules_say_who_is_told(service, line, user):
    service.employee(messages={"delayed": OWN_WORDS})
    service.access({"blocked_users": [blocked := line.user()]})
    service.switch(line_paused=True)
    service.start().say(first := line.user(), "hi", age=52)
    line.wait(lambda: line.texts(first))
    service.write("access.toml", "[global")
    refused = service.say(blocked, "hi", age=52)
    service.say(user, "hi", age=52)
    line.wait(lambda: line.texts(user))
    assert line.texts(user) == [OWN_WORDS]
    assert service.row(refused)["deadline"] and line.texts(blocked) == []


def test_with_no_readable_access_rules_a_stranger_gets_none_of_the_owners_words(service, line, user):
    service.employee(messages={"delayed": OWN_WORDS})
    service.write("access.toml", "[global")
    service.start().say(user, "hi", age=52)
    line.wait(lambda: line.texts(user))
    assert line.texts(user) == notices(line, user)


def test_both_sides_are_told_after_a_start_with_the_main_employees_file_broken(service, line, user):
    service.configure(general={"default_agent": None})
    with Pager() as pager:
        proactive = f'[proactive]\nnotify_channel = "webhook"\nnotify_url = "{pager.url}"\n'
        service.write(AGENT, f'[agent]\nrole = "main"\nname = unquoted\n{proactive}')
        service.start().say(user, "hi", age=52)
        line.wait(lambda: notices(line, user))
        wait_for(lambda: service.logged("channel_ingress_settings"))
        service.advance(30)
        wait_for(lambda: any(AGENT in text for text in pager.texts))


def run_once(service):
    """Run the service until it has noted its employees."""
    service.start()
    wait_for((service.home.run / "employees.json").exists)
    service.stop()


def wait_for_alert(service, pager, words):
    wait_for(lambda: any(words in text for text in pager.texts) or service.step_clock(1))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (AGENT, "empty"),
        (AGENT, "unquoted"),
        (AGENT, "missing"),
        (AGENT, "closed"),
        ("agents", "missing"),
        ("agents", "closed"),
    ],
)
def test_both_sides_are_told_after_a_start_with_no_alert_channel_to_read(service, line, user, name, damage):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        run_once(service)
        text = (service.home.root / AGENT).read_text()
        (path := service.home.root / name).rename(service.folder / "away")
        if damage == "closed":
            # Unlike a file without permissions, a link to itself cannot be opened even by root.
            path.symlink_to(path.name)
        elif damage != "missing":
            service.write(AGENT, "" if damage == "empty" else text.replace(f'"{pager.url}"', pager.url))
        event = service.start().say(user, "hi")
        wait_for(lambda: service.row(event)["reason"])
        service.clocks.wall.stop()
        service.approach_expiry(event)
        line.wait(lambda: notices(line, user))
        service.clocks.wall.resume()
        wait_for_alert(service, pager, AGENT)


@pytest.mark.parametrize("text", ["", "[general]\ndefault_agent = unquoted"])
def test_the_operator_is_told_each_time_that_config_toml_turns_webhooks_away(service, text):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        sound = service.home.config.read_text()
        service.start()
        wait_for(service.home.last_known.exists)
        service.write("config.toml", text)
        wait_for_alert(service, pager, "The settings need mending: config.toml")
        service.write("config.toml", sound)
        wait_for(lambda: not service.sql("SELECT 1 FROM ingress_throttles WHERE name LIKE '%_settings'"))
        service.write("config.toml", text)
        wait_for(lambda: len(service.logged("channel_ingress_settings")) == 2)


def test_a_process_that_has_never_read_config_toml_can_send_an_alert(service):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        service.write("config.toml", "[general")
        notify.channel(Settings(service.home))("test")
    assert pager.texts == ["test"]


@pytest.mark.parametrize(
    ("name", "change", "state"),
    [
        ("config.toml", ("line_workers", "line_wrokers"), ("ready", "settings_mistake")),
        (AGENT, ("[agent]", '[agent]\nstatus = "paused"'), ("ready", "employee_paused")),
        (AGENT, ("[agent]", "[agent"), ("undelivered", "revalidation_unavailable")),
    ],
)
def test_a_customer_is_told_while_an_edit_holds_back_a_finished_answer(
    service, line, user, name, change, state
):
    service.scripted()
    service.switch(auto_retry=True)
    sound = (service.home.root / name).read_text()
    event = service.start().say(user, "hold:one")
    wait_for(service.turns)
    service.write(name, sound.replace(*change))
    service.open_gate("one")
    service.wait(event, *state)
    service.clocks.wall.stop()
    service.approach_expiry(event)
    line.wait(lambda: notices(line, user))
    service.clocks.wall.resume()
    service.write(name, sound)
    service.wait(event, "completed")
    assert (line.texts(user)[1:], service.turns()) == (["re: hold:one"], ["hold:one"])


def test_a_bot_whose_file_is_empty_is_still_known_as_a_bot(service):
    service.employee(
        runtime={"provider": "webhook", "url": "http://127.0.0.1:9"}, messages={"delayed": "soon"}
    )
    run_once(service)
    service.write(AGENT, "")
    employee = Settings(service.home).roster().last_known("assistant")
    assert employee.is_forwarded and employee.settings.messages == {"delayed": "soon"}


def test_an_alert_address_from_the_environment_is_not_written_down(service):
    service.environment["DUDUCLAW_AGENT__PROACTIVE__NOTIFY_URL"] = "http://127.0.0.1:9/secret-path"
    run_once(service)
    assert "secret-path" not in service.home.last_known.read_text()


@pytest.mark.parametrize(
    ("runtime", "is_bot"),
    [
        ('[runtime\nprovider = "claude"  # or webhook', False),
        ('[runtime]\nprovider = "openai_compat"\nulr = "http://127.0.0.1:9"', False),
        ('[runtime]\nprovider = webhook\nurl = "http://127.0.0.1:9"', True),
        ('[runtime]\nprovider = "webhook"', True),
    ],
)
def test_what_is_salvaged_of_an_employees_file(tmp_path, runtime, is_bot):
    (path := tmp_path / AGENT).parent.mkdir(parents=True)
    path.write_text(
        f'[agent]\nrole = "main"\nlanguage = "ja"\n{runtime}\n'
        '[proactive]\nnotify_channel = "webhook"\n[messages]\ndelayed = "soon"\n'
    )
    roster = Settings(Home(tmp_path)).roster()
    employee = roster.last_known("assistant")
    assert (roster.mains, employee.is_forwarded) == (["assistant"], is_bot)
    own = employee.settings
    assert (own.agent.language, own.proactive.notify_channel) == ("ja", "webhook")
    assert own.messages == {"delayed": "soon"}


def test_one_employees_broken_file_does_not_keep_another_paused(service, line, user):
    service.employee("absent", agent={"status": "paused"})
    service.employee(agent={"status": "paused"})
    service.access(bindings={(other := line.user()): "absent"})
    service.wait(service.start().say(other, "hi"), "ready", "employee_paused")
    service.wait(event := service.say(user, "hi"), "ready", "employee_paused")
    service.write("agents/absent/agent.toml", "[agent")
    service.employee(agent={"status": "active"})
    service.wait(event, "completed")
