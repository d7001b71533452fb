import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.programs import need
from tests.service import is_alive, wait_for
from tests.workers.runtimes.turns import SESSION, make_turn, shell
from workers.runtimes import command, workspace
from workers.runtimes.base import Attachment, Decision, RuntimeUnavailable, TurnFailed

pytestmark = pytest.mark.parametrize("sandboxed", [False, True], ids=["plain", "sandboxed"])


@pytest.fixture
def turn_of(tmp_path, sandboxed, monkeypatch):
    if sandboxed:
        need("bwrap")
    monkeypatch.setenv("HOME", str(tmp_path))

    def make(script, text="hello", root=tmp_path, **more):
        runtime = shell(script) if isinstance(script, str) else {"provider": "command", "command": script}
        return make_turn(root, text, runtime=runtime, container={"sandbox_enabled": sandboxed}, **more)

    return make


def sleepers(parent=None):
    family = psutil.Process(parent).children(recursive=True)
    try:
        return len(found := [child for child in family if child.name() == "sleep"]) == 2 and found
    except psutil.NoSuchProcess:
        # A short-lived process of the start-up has ended, so the caller looks again.
        return False


def test_text_goes_in_and_the_answer_comes_out(turn_of):
    text = "你好 $(id) `id`\n" * 30_000 + "end"
    assert command.run(turn_of(["cat"], text)) == text


def test_a_turn_runs_on_a_python_that_was_built_without_pidfd(turn_of, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert command.run(turn_of(["cat"])) == "hello"


def test_a_program_runs_in_the_employees_folder_without_a_shell(turn_of):
    turn = turn_of(["./bot", "$HOME; *"])
    (turn.employee.folder / "bot").write_text('#!/bin/sh\npwd; echo "$1"')
    (turn.employee.folder / "bot").chmod(0o700)
    assert command.run(turn) == f"{turn.employee.folder}\n$HOME; *"


def test_input_may_be_ignored_and_output_may_come_from_windows(turn_of):
    assert command.run(turn_of(r"printf '\357\273\277a\r\nb\377\r\n'", "x" * 500_000)) == "a\nb\ufffd"


def test_an_attachments_path_is_the_last_line(turn_of, tmp_path):
    path = tmp_path / "agents/assistant/attachments" / SESSION / "1.txt"
    path.parent.mkdir(parents=True)
    path.write_text("inside")
    assert command.run(turn_of('cat "$(tail -n 1)"', attachment=Attachment(path, "text/plain"))) == "inside"


def test_nothing_is_inherited_that_is_not_listed(turn_of, monkeypatch):
    monkeypatch.setenv("LINE_CHANNEL_TOKEN", "private")
    with Path(os.devnull).open() as file:
        os.set_inheritable(file.fileno(), True)
        assert command.run(turn_of(["ls", "/proc/self/fd"])).split() == ["0", "1", "2", "3"]
    variables = command.run(turn_of(["env"]))
    assert "private" not in variables
    marks = {"DUDUCLAW_AGENT_ID=assistant", "DUDUCLAW_TURN_ID=run-1", f"DUDUCLAW_SESSION_ID={SESSION}"}
    assert marks < set(variables.splitlines())


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo private >&2; exit 1", "^exit status 1$"), ("exit 127", "status 127"), ("yes", "answer over")],
)
def test_a_failure_names_its_cause_and_not_its_output(turn_of, capfd, script, cause):
    with pytest.raises(TurnFailed, match=cause):
        command.run(turn_of(script))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("program", ["no-such-program", "./agent.toml", "./no-interpreter"])
def test_a_program_that_cannot_start_never_ran(turn_of, program):
    turn = turn_of([program])
    (turn.employee.folder / "no-interpreter").write_text("#!/no/such/shell\n")
    (turn.employee.folder / "no-interpreter").chmod(0o700)
    with pytest.raises(RuntimeUnavailable):
        command.run(turn)


def test_a_background_process_neither_delays_nor_outlives_the_turn(turn_of):
    turn = turn_of("sleep 300 & sleep 300 & until [ -e go ]; do :; done; echo done")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(command.run, turn)
        family = wait_for(sleepers)
        (turn.employee.folder / "go").touch()
        assert running.result() == "done"
    wait_for(lambda: not any(map(is_alive, family)))


def test_cancelling_kills_the_whole_group_and_leaks_nothing(turn_of):
    descriptors = psutil.Process().num_fds()
    turn = turn_of("trap '' TERM; sleep 300 & sleep 300")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(command.run, turn)
        family = wait_for(sleepers)
        turn.controls.cancel()
        with pytest.raises(TurnFailed, match="signal 9"):
            running.result()
    wait_for(lambda: not any(map(is_alive, family)))
    assert psutil.Process().num_fds() <= descriptors
    assert not list((turn.home.run / "turns").iterdir())


def test_the_group_dies_with_a_killed_worker_whose_workspace_is_then_removed(turn_of, tmp_path, sandboxed):
    source = (
        "import pathlib; from tests.workers.runtimes.turns import *; from workers.runtimes import command\n"
        f"command.run(make_turn(pathlib.Path({str(tmp_path)!r}), runtime=shell('sleep 300 & sleep 300'),"
        f" container={{'sandbox_enabled': {sandboxed}}}))"
    )
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", source], cwd=Path(__file__).parents[3], env=environment
    ) as worker:
        try:
            family = wait_for(lambda: sleepers(worker.pid))
        finally:
            worker.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, family)))
    assert list((tmp_path / "run/turns").iterdir())
    workspace.remove_abandoned(turn_of("true").home)
    assert not list((tmp_path / "run/turns").iterdir())


def test_duduclaw_turn_reaches_the_controls_even_from_a_long_home(turn_of, tmp_path):
    turn = turn_of(
        "duduclaw turn progress '-50% 完成'; duduclaw turn approve one; echo $?; duduclaw turn approve two;"
        " echo $?; duduclaw turn ask three; duduclaw turn ask four; echo $?; duduclaw turn ask ' '; echo $?",
        root=tmp_path / ("long" * 40),
        decisions=[Decision(True), Decision(False), Decision(True, "藍色")],
    )
    assert command.run(turn).split() == ["0", "1", "藍色", "1", "2"]
    assert turn.controls.calls == [
        ("progress", "-50% 完成"),
        *(("approve", "one"), ("approve", "two"), ("ask", "three"), ("ask", "four")),
    ]


def test_duduclaw_turn_without_its_run_is_never_a_yes(turn_of):
    script = (
        "DUDUCLAW_TURN_SOCKET= duduclaw turn approve x 2>&1; echo $?;"
        " DUDUCLAW_TURN_SOCKET=$PWD/gone duduclaw turn approve x 2>&1; echo $?"
    )
    outside, first, over, second = command.run(turn_of(script)).splitlines()
    assert "only inside a turn" in outside and "turn is over" in over
    assert first == second == "1"
