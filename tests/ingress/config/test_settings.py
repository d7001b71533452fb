"""Settings files as people really save them."""

import os

import pytest

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.platform.home import Home

USER = "U" + "ab" * 16
CREDENTIALS = '[channels]\nline_channel_token = "{}"\nline_channel_secret = "{}"\n'


@pytest.fixture
def settings(tmp_path):
    return Settings(Home(tmp_path))


def write(settings, name, text):
    path = settings.home.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def test_an_edit_of_the_same_size_and_time_is_not_missed(settings):
    for mode in ("push", "fail") * 50:
        os.utime(write(settings, "config.toml", f'[channel_ingress]\nline_late_reply = "{mode}"'), (1, 1))
        assert settings.latest().config.channel_ingress.line_late_reply == mode


def test_a_bom_crlf_letter_case_and_spaces_change_nothing(settings):
    write(settings, "config.toml", '\ufeff[Channel_Ingress] \r\n LINE_LATE_REPLY = " Fail "\r\n')
    write(settings, "access.toml", f'\ufeff[Bindings]\r\n"{USER} " = " Sales"\r\n')
    write(settings, "agents/sales/agent.toml", '\ufeff[AGENT]\r\nRole = "Main "\r\nstatus = "ACTIVE"\r\n')
    view = settings.latest()
    employee = view.employee(view.access.decide(USER, USER).bound_agent)
    assert view.config.channel_ingress.line_late_reply == "fail"
    assert (employee.id, employee.is_main, employee.takes_messages) == ("sales", True, True)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("config.toml", "[channel_ingress]\nline_enable = false", "did you mean line_enabled"),
        ("config.toml", '[channel_ingress]\nline_enabled = "false"', "line_enabled: must be true or false"),
        ("config.toml", "[channel_ingress]\nline_workers = 65", "line_workers must be from 1 to 64"),
        ("config.toml", "[general]".encode("utf-16"), "not UTF-8"),
        ("config.toml", "[gateway]\nport =\u00a01", "is a NO-BREAK SPACE"),
        ("config.toml", "[general]\ndefault_agent = “a”", "is a LEFT DOUBLE QUOTATION MARK"),
        ("config.toml", "[gateway]\rport = 1", "must end in LF or CRLF"),
        ("access.toml", "[globl]", "unknown key globl"),
        ("access.toml", "[global]\nalowed_users = []", "did you mean allowed_users"),
        ("access.toml", f'[global]\nblocked_users = "{USER}"', "blocked_users: must be a list"),
        ("access.toml", f'[global]\nblocked_users = ["{USER}, {USER}"]', "neither one LINE id"),
        ("access.toml", f"[conversations.{USER}]\nagent = 3", "agent: must be a quoted string"),
        ("agents/a/agent.toml", "", "empty"),
        ("agents/a/agent.toml", '[runtime]\nprovider = "command"', "needs command"),
        ("agents/a/agent.toml", '[agent]\npreset = "none"', "no presets/none/preset.toml"),
        ("agents/a/agent.toml", '[agent]\npreset = "../x"', "name of a folder"),
    ],
)
def test_a_mistake_is_named_with_its_file(settings, name, text, said):
    write(settings, name, text)
    view = settings.latest()
    with pytest.raises(Unreadable) as raised:
        {"c": lambda: view.config, "ac": lambda: view.access, "ag": lambda: view.employee("a")}[
            name[:2] if name[0] == "a" else "c"
        ]()
    assert str(raised.value).startswith(name) and said in str(raised.value)
    assert USER.lower() not in str(raised.value).lower()


def test_a_preset_cannot_set_the_agent_table(settings):
    write(settings, "agents/a/agent.toml", '[agent]\npreset = "desk"')
    write(settings, "presets/desk/preset.toml", '[agent]\nrole = "main"')
    with pytest.raises(Unreadable, match=r"cannot set \[agent\]"):
        settings.latest().employee("a")


def test_secrets_come_from_the_environment_and_from_files_that_may_rotate(settings, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "token")
    secret = write(settings, "secret.txt", "\ufeffone\r\n")
    for path in ("secret.txt", secret, str(secret)[1:]):
        write(settings, "config.toml", CREDENTIALS.format("secret://env/A_TOKEN", f"secret://file/{path}"))
        assert [(one.token, one.secret) for one in settings.latest().accounts.usable] == [("token", "one")]
    secret.write_text("two")
    assert settings.latest().accounts.usable[0].secret == "two"
    secret.unlink()
    with pytest.raises(Unreadable, match="missing"):
        settings.latest().accounts.with_credential("any")
