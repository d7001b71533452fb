"""`pause`, `resume`, `status` and `pair`."""

import subprocess

import pytest

from ingress.config.settings import Settings
from ingress.operations.switches import set_paused
from ingress.platform.digests import mask
from ingress.platform.errors import Refused
from tests.operating import crash


def test_pause_wait_returns_when_the_turn_has_ended_and_no_other_starts(service, line, user):
    service.scripted()
    service.start().wait(running := service.say(user, "hold:deploy"), "dispatching")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(service.command("pause", "--wait"), env=service.environment, **pipes) as pausing:
        assert "1 running turn" in pausing.stderr.readline()
        held = [service.say(user, "same chat"), service.say(line.user(), "another chat")]
        assert pausing.poll() is None
        service.open_gate("deploy")
        assert pausing.wait(30) == 0
    assert service.row(running)["status"] == "completed"
    service.wait_for_snapshot(held[1])
    report = service.json("status")
    assert (report["running"], report["settings"]["line_paused"], report["counts"]["ready"]) == (
        True,
        True,
        2,
    )
    assert service.turns() == ["hold:deploy"]
    assert service.cli("resume").returncode == 0
    for event in held:
        service.wait(event, "completed")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[channel_ingress]\n# why\nline_paused = false  # note\n", None),
        ("\ufeff# 設定\r\n[Channel_Ingress]\r\nLINE_PAUSED = false\r\n\r\n[general]\r\n", None),
        ("channel_ingress = { line_paused = false }\n", None),
        ("channel_ingress.line_workers = 2\n[general]\n", "channel_ingress.line_paused = true\n"),
        ("channel_ingress = { line_workers = 2 }\n", "line_paused = true"),
        ("[channel_ingress]\r\nline_workers = 2", "line_workers = 2\r\nline_paused = true\r\n"),
        ("[general]\r\n# kept", "[channel_ingress]\r\nline_paused = true\r\n"),
    ],
)
def test_the_rest_of_the_file_stays_as_it_was(service, before, after):
    service.write("elsewhere.toml", before)
    service.home.config.unlink()
    service.home.config.symlink_to("elsewhere.toml")
    settings = Settings(service.home)
    assert (set_paused(settings, False), set_paused(settings, True), set_paused(settings, True)) == (
        False,
        True,
        False,
    )
    edited = service.home.config.read_bytes().decode()
    assert after in edited if after else edited == before.replace("false", "true")
    assert settings.latest().config.channel_ingress.line_paused and service.home.config.is_symlink()


def test_a_broken_file_is_left_alone_and_status_names_it(service):
    service.write("config.toml", "[broken")
    with pytest.raises(Refused, match="not valid TOML"):
        set_paused(Settings(service.home), True)
    assert "不是有效的 TOML" in service.cli("status").stdout


def test_status_shows_a_blocked_chat_while_stopped(service, user):
    service.scripted()
    event = crash(service.start(), user)
    service.say(user, "behind it")
    service.kill()
    shown = service.cli("status").stdout
    assert "stopped" in shown and "1 ready, 1 uncertain" in shown
    assert [service.id_of(event)[:12], "uncertain", "worker_lost", mask(user), "1", "default"] in map(
        str.split, shown.splitlines()
    )
    assert service.cli("pause", "--wait").returncode == 0


def test_a_mistyped_home_is_not_an_empty_inbox(service):
    done = service.cli("status", env={"DUDUCLAW_HOME": str(service.folder / "typo")})
    assert done.returncode == 1 and "duduclaw init" in done.stderr


def test_pairing_and_revoking(service, user):
    service.access({"require_pairing": True})
    service.start().ask(user, f"/pair {service.json('pair')['code']}")
    assert service.ask(user, "hello") == "hello"
    assert [one["user"] for one in service.json("pair", "list")["paired"]] == [mask(user)]
    assert [service.cli("pair", "revoke", name).returncode for name in (user, mask(user)[1:])] == [0, 1]
    service.wait(service.say(user, "hello"), "completed", "pairing_required")
