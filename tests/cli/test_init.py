import os
import select
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from cli import init_questions
from ingress.config.settings import Settings
from ingress.operations.users import Users
from tests import dashboard


@pytest.fixture(autouse=True)
def no_home(service):
    shutil.rmtree(service.home.root)


def files(service):
    return {path: path.read_bytes() for path in service.home.root.rglob("*") if path.is_file()}


def written(service):
    view = Settings(service.home).latest()
    return view.config, view.employee("assistant").settings


def test_flags_make_a_home_that_answers_and_has_an_admin(service, line, user):
    done = service.cli(
        *("init", "--channel-token", line.token, "--channel-secret", f" {line.secret} ", "--port", 0),
        *("--admin-port", 0, "--command", """sh -c 'echo "$0"' "\\$好" """, "--notify-chat-id", user),
        *("--admin-email", dashboard.EMAIL, "--password-stdin"),
        input=dashboard.PASSWORD + "\r\n",
    )
    assert done.returncode == 0 and line.secret not in done.stdout, done.stderr
    assert {path.stat().st_mode & 0o077 for path in (service.home.root, *service.home.root.rglob("*"))} == {0}
    assert written(service)[1].proactive.notify_channel == "line"
    service.configure(channels={"line_api_url": line.url}, channel_ingress={"line_workers": 1})
    assert service.start().ask(user, "hi").endswith("$好")
    assert dashboard.login(service).ok


def test_with_nothing_given_it_says_what_is_left_and_never_overwrites(service):
    done = service.cli("init")
    assert done.returncode == 0
    assert all(step in done.stdout for step in ("line_channel_token", "duduclaw user add", "[proactive]"))
    config, employee = written(service)
    assert (config.channel_ingress.line_late_reply, employee.runtime.provider) == ("push", "echo")
    before = files(service)
    again = [
        service.cli("init", *flags).returncode for flags in ((), ("--plan", "small"), ("--command", "cat"))
    ]
    assert again == [0, 1, 1] and files(service) == before


def test_forward_to_prints_the_line_for_each_sdk(service):
    shown = service.cli("init", "--forward-to", "http://127.0.0.1:5000/callback", "--plan", "small").stdout
    assert 'line_bot_api.line_base_path = "http://127.0.0.1:18790"' in shown
    assert 'MessagingApiClient({ channelAccessToken, baseURL: "http://127.0.0.1:18790" })' in shown
    assert 'apiBaseURL: "http://127.0.0.1:18790"' in shown and "safe_to_repeat = true" in shown
    config, employee = written(service)
    assert (config.channel_ingress.line_late_reply, config.channel_ingress.line_worker_slots) == (
        "button",
        128,
    )
    assert (employee.runtime.provider, employee.runtime.safe_to_repeat) == ("webhook", True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--provider", "openai_compat"), "--url"),
        (("--forward-to", "localhost:5000"), "http://"),
        (("--command", "sh -c 'open"), "quotation"),
        (("--admin-email", "a@example.com"), "--password-stdin"),
        (("--language", "en", "--admin-email", "a@example.com", "--password-stdin"), "a password is"),
    ],
)
def test_a_mistake_writes_nothing(service, flags, said):
    done = service.cli("init", *flags, input="x")
    assert done.returncode in (1, 2) and said in done.stderr and files(service) == {}


def test_on_a_terminal_it_asks(service):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        service.command("init"), env=service.environment, start_new_session=True, **streams
    )
    dialogue = [
        *(("Language", "en"), ("channel secret", "the-secret"), ("access token", "the-token"), ("plan", "")),
        *(("What answers", "openai_compat"), ("URL", "nonsense"), ("URL", "http://127.0.0.1:8080/v1")),
        *(
            ("Model", "tiny"),
            ("API key", ""),
            ("photos", "y"),
            ("input tokens", "cheap"),
            ("input tokens", "15"),
        ),
        *(
            ("output tokens", "60"),
            ("May staff read", "y"),
            ("alerts", "webhook"),
            ("URL", "secret://env/PAGER"),
        ),
        *(("e-mail", "a@example.com"), ("Password", "short"), ("Repeat", "short")),
        *(("Password", dashboard.PASSWORD), ("Repeat", dashboard.PASSWORD), ("left to do", "")),
    ]
    transcript = ""
    try:
        for question, answer in dialogue:
            seen = ""
            while question not in seen or (answer and not seen.rstrip().endswith(":")):
                assert select.select([ours], [], [], 30)[0], transcript + seen
                seen += os.read(ours, 4096).decode(errors="replace")
            transcript += seen
            os.write(ours, f"{answer}\n".encode())
        assert process.wait(30) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert "the-secret" not in transcript and dashboard.PASSWORD not in transcript
    config, employee = written(service)
    assert (config.channels.line_channel_secret, config.channel_ingress.line_late_reply) == (
        "the-secret",
        "button",
    )
    assert (employee.runtime.safe_to_repeat, employee.model.preferred) == (True, "tiny")
    assert employee.proactive.notify_channel == "webhook"
    assert config.transcripts.enabled and employee.handover.keywords == ("talk to a person",)
    model = employee.model
    assert (model.vision, model.input_cents_per_million, model.output_cents_per_million) == (True, 15, 60)
    assert "LINE" in (service.home.agents / "assistant/SOUL.md").read_text()
    with Users(service.home) as users:
        assert users.has_admin()


def test_forwarding_asks_how_long_to_keep_payloads(service):
    given = {"language": "en", "channel_token": "", "channel_secret": "", "plan": "large", "notify_url": ""}
    given |= {"provider": "webhook", "url": "http://127.0.0.1:8000/"}
    with CliRunner().isolation(input="a week\n7\n"):
        init_questions.ask_settings(service.home, given)
    assert given["keep_payload_days"] == 7
    assert service.cli("init", "--forward-to", given["url"], "--keep-payload-days", 7).returncode == 0
    assert written(service)[0].channel_ingress.keep_payload_days == 7
