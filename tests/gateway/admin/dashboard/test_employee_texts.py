"""Editing the persona and `[messages]` in the dashboard."""

import html
import os
import re

from tests.dashboard import EMAIL, Visitor, audited

SETTINGS = """# The shop's own comment.
[agent]
name = "assistant"   # kept

[runtime]
provider = "command"
command = ["false"]
"""


def form(boss, name):
    """The form as it is drawn now, ready to be sent."""
    path = f"/employees/assistant/{name}"
    version = re.search(r'name="version" value="(\w+)"', boss.get(path).text)[1]
    return lambda action="save", **fields: boss.post(path, action=action, version=version, **fields)


def test_a_notice_reaches_customers_and_the_rest_of_the_file_stays(service, line, user):
    service.write("agents/assistant/agent.toml", SETTINGS)
    boss, file = Visitor(service.start()), service.home.agents / "assistant/agent.toml"
    words = '抱歉 "請稍候"\r\n[runtime]\\'
    stale, other = form(boss, "turn_failed"), form(boss, "delayed")
    assert form(boss, "turn_failed")(text=words).ok and other(text="").ok
    assert file.read_text().startswith(SETTINGS)
    service.wait(service.say(user, "hello"), "undelivered")
    assert line.texts(user) == [words.replace("\r", "")]

    saved = file.read_bytes()
    conflict = stale(text="my draft")
    assert (
        conflict.status_code == 400
        and "my draft" in conflict.text
        and words[:8] in html.unescape(conflict.text)
    )
    for name, text, cause in (
        ("turn_failed", "{name}", "takes no placeholder"),
        ("tool_approval", "ok?", "must contain"),
        ("welcome", "x" * 2001, "longer than"),
        ("welcome", "a\0b", "control characters"),
    ):
        assert cause in form(boss, name)(text=text).text
    assert file.read_bytes() == saved

    assert form(boss, "turn_failed")("default").ok and "turn_failed" not in file.read_text()
    assert form(boss, "turn_failed")("restore").ok and "抱歉" in file.read_text()
    lines = audited(service, "employee_text_edited")
    assert [line["outcome"] for line in lines] == ["saved"] * 2 + ["refused"] * 5 + ["saved"] * 2
    assert {line["actor"] for line in lines} == {EMAIL} and "抱歉" not in service.home.audit.read_text()


def test_no_link_is_followed_and_an_edit_on_disk_is_not_overwritten(service):
    boss, persona = Visitor(service.start()), service.home.agents / "assistant/SOUL.md"
    long = "蛋糕" * 20_000
    assert form(boss, "persona")(text=long).ok and persona.read_text() == f"{long}\n"
    send = form(boss, "persona")
    persona.write_text("edited in a shell")
    assert send(text="mine").status_code == 400 and persona.read_text() == "edited in a shell"

    send, config = form(boss, "persona"), service.home.config.read_bytes()
    for make in (os.symlink, os.link, lambda _, path: os.mkfifo(path)):
        persona.unlink()
        make(service.home.config, persona)
        for answer in (boss.get("/employees/assistant/persona"), send(text="mine")):
            assert "is a link" in answer.text and service.line.secret not in answer.text
    assert service.home.config.read_bytes() == config
    (service.home.agents / "linked").symlink_to("assistant")
    assert "is a link" in boss.get("/employees/linked/welcome").text
    assert boss.get("/employees/assistant/agent.toml").status_code == 404


def test_a_sandboxed_employees_files_keep_their_identity(service):
    """A running sandbox protects them with mounts, which would go if the files were replaced."""
    service.scripted()
    service.employee(container={"sandbox_enabled": True})
    service.write("agents/assistant/SOUL.md", "a longer persona than the next")
    boss, folder = Visitor(service.start()), service.home.agents / "assistant"
    with (folder / "SOUL.md").open() as persona, (folder / "agent.toml").open() as settings:
        assert form(boss, "persona")(text="short").ok and form(boss, "welcome")(text="Hello").ok
        assert persona.read() == "short\n" and 'welcome = "Hello"' in settings.read()
