import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingress.platform.home import write_private
from tests.service import wait_for
from tests.workers.runtimes.turns import SESSION, make_turn, serving, shell
from workers.runtimes import check, command
from workers.runtimes.base import RuntimeUnavailable, TurnFailed


def sandboxed(root, script, network_access=False, **more):
    container = {"sandbox_enabled": True, "network_access": network_access}
    return make_turn(root, runtime={**shell(script), "api_key": "literal-key"}, container=container, **more)


def test_only_its_own_folder_and_conversation_are_there(tmp_path):
    mine = ["notes.txt", f"attachments/{SESSION}/mine.jpg"]
    hidden = [
        "config.toml",
        "sessions.db",
        "agents/other/SOUL.md",
        "agents/assistant/attachments/other/1.jpg",
    ]
    for name in [*hidden, *(f"agents/assistant/{name}" for name in mine), "../token"]:
        (path := tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    turn = sandboxed(tmp_path / "home", f"find {tmp_path} -type f -not -path '*/run/turns/*'")
    expected = [*mine, "agent.toml", "SOUL.md"]
    assert set(command.run(turn).splitlines()) == {str(turn.employee.folder / name) for name in expected}


def test_it_has_no_privilege_and_sees_no_other_process(tmp_path):
    status, processes = command.run(
        sandboxed(tmp_path, "grep CapEff /proc/self/status; echo /proc/[0-9]*")
    ).split("\n")
    assert int(status.split()[1], 16) == 0 and processes == "/proc/1 /proc/2"


def test_settings_are_read_only_and_hold_no_secret(tmp_path):
    attempts = [
        "echo x > agent.toml",
        "rm agent.toml",
        "ln -sf ../../config.toml SOUL.md",
        "mv attachments a",
    ]
    script = "".join(f"({attempt}) && exit 1; " for attempt in attempts) + "echo kept > out; cat agent.toml"
    turn = sandboxed(tmp_path, script, proactive={"notify_url": "http://127.0.0.1/hook-token"})
    shown = command.run(turn)
    assert tomllib.loads(shown)["container"]["sandbox_enabled"] is True
    assert "literal-key" not in shown and "hook-token" not in shown
    assert (turn.employee.folder / "out").read_text() == "kept\n"


@pytest.mark.parametrize("network_access", [False, True])
def test_network_access_is_honoured(tmp_path, network_access):
    with serving(lambda _: (200, {}, b"")) as server:
        fetch = f"import urllib.request as r; r.urlopen('{server.url}', b'0')"
        command.run(sandboxed(tmp_path, f'{sys.executable} -c "{fetch}"; true', network_access))
    assert len(server.requests) == network_access


def test_replacing_the_settings_from_outside_ends_the_turn(tmp_path):
    turn = sandboxed(tmp_path, "touch began; sleep 300")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(command.run, turn)
        wait_for((turn.employee.folder / "began").exists)
        write_private(turn.employee.folder / "agent.toml", b"")
        with pytest.raises(TurnFailed, match="was replaced"):
            running.result()


@pytest.mark.parametrize("fault", ["missing", "refusing", "link"])
def test_without_its_sandbox_a_turn_does_not_run(tmp_path, monkeypatch, fault):
    turn = sandboxed(tmp_path, ": > ran")
    assert check.problem(turn.home, turn.employee) is None
    (tools := tmp_path / "bin").mkdir()
    (tools / "sh").symlink_to("/bin/sh")
    if fault == "link":
        (turn.employee.folder / "SOUL.md").symlink_to("elsewhere")
    else:
        monkeypatch.setenv("PATH", str(tools))
    if fault == "refusing":
        (tools / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
        (tools / "bwrap").chmod(0o700)
    with pytest.raises(RuntimeUnavailable):
        command.run(turn)
    assert not (turn.employee.folder / "ran").exists()
    cause = {"missing": "install the package", "refusing": "No permissions", "link": "symbolic link"}[fault]
    assert cause in check.problem(turn.home, turn.employee).detail
