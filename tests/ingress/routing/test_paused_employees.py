"""Nobody answers in the place of an account's, a binding's or a conversation's own employee."""

import pytest


def clinic_account(service, line):
    clinic = line.add_account()
    entry = {"name": "clinic", "channel_token": clinic.token, "channel_secret": clinic.secret}
    service.configure(channels={"line": {"accounts": [entry | {"agent_id": "clinic"}]}})
    return clinic


@pytest.mark.parametrize(
    ("route", "off", "on"),
    [
        ("account", {"agent": {"status": "paused"}}, {"agent": {"status": "active"}}),
        ("binding", {"agent": {"status": "inactive"}}, {"agent": {"status": "active"}}),
        (
            "conversation",
            {"permissions": {"allowed_channels": []}},
            {"permissions": {"allowed_channels": ["line"]}},
        ),
    ],
)
def test_messages_wait_for_their_own_employee(service, line, user, route, off, on):
    account = clinic_account(service, line) if route == "account" else None
    if route != "account":
        service.access(
            **{"bindings": {user: "clinic"}}
            if route == "binding"
            else {"conversations": {user: {"agent": "clinic"}}}
        )
    service.employee("clinic", **off)
    event = service.start().post(line.text(user, "my results?"), account=account)
    service.wait(event, "ready", "employee_paused", account=account)
    service.advance(600)
    assert service.ask(line.user(), "a cake") == "a cake" and line.texts(user) == []
    service.employee("clinic", **on)
    service.advance(3)
    assert service.wait(event, "completed", account=account)["agent"] == "clinic"


def test_another_account_s_main_employee_does_not_stand_in(service, line, user):
    clinic_account(service, line)
    service.employee("clinic", agent={"role": "main"})
    service.employee(agent={"status": "paused", "role": None})
    service.start().wait(service.say(user, "a cake"), "ready", "employee_paused")
