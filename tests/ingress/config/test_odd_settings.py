"""A mistake in the settings is an Unreadable, which stops no process and holds up nobody else."""

import pytest

from tests.service import wait_for


@pytest.mark.parametrize(
    ("text", "said"),
    [('[conversations]\nC1 = "sales"', "conversations.c1: must be a table"), ("[[global]]", "global: must")],
)
def test_a_value_where_a_table_belongs_is_reported_and_waited_out(service, user, text, said):
    service.start().write("access.toml", text)
    event = service.say(user, "hi")
    service.wait(event, "ready", "snapshot_unavailable")
    assert said in wait_for(lambda: service.logged("settings_problem"))[0]
    service.write("access.toml", "")
    service.advance(5)
    service.wait(event, "completed")


def test_a_resolved_file_that_cannot_be_opened_holds_only_its_employee_s_chats(service, line, user):
    service.write("presets/desk/preset.toml", "[budget]\n")
    service.employee("sales", agent={"preset": "desk"})
    (service.home.agent_resolved / "sales.toml").mkdir(parents=True)
    service.access(bindings={user: "sales"})
    held, other = line.text(user, "hi"), line.text(line.user(), "@assistant hi")
    service.start().post(held, other)
    service.wait(other, "completed", timeout=5)
    service.wait(held, "ready", "snapshot_unavailable")


def test_a_secret_file_that_cannot_be_looked_at_holds_only_its_account(service, user):
    service.start()
    account = {"channel_token": "token", "channel_secret": f"secret://file/{'x' * 300}"}
    service.configure(channels={"line": {"accounts": [account]}})
    assert service.ask(user, "hi") == "hi"


def test_an_empty_address_for_line_holds_events_and_makes_none_uncertain(service, line, user):
    service.start().configure(channels={"line_api_url": ""})
    event = service.say(user, "hi")
    assert "line_api_url must be" in wait_for(lambda: service.logged("settings_problem"))[0]
    service.configure(channels={"line_api_url": line.url})
    assert service.wait(event, "completed")["attempt"] == 1
