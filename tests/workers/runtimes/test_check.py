import socket

import pytest

from tests.workers.runtimes.turns import make_turn, serving, shell
from workers.runtimes.check import problem


def problem_of(root, runtime, **more):
    turn = make_turn(root, runtime=runtime, **more)
    found = problem(turn.home, turn.employee)
    assert [path.name for path in turn.employee.folder.iterdir()] == ["agent.toml"]
    return found


def test_a_sound_runtime_has_no_problem_and_runs_no_turn(tmp_path):
    assert problem_of(tmp_path, {}) is None
    assert problem_of(tmp_path, shell("touch ran"), container={"sandbox_enabled": True}) is None
    with serving(lambda _: None) as server:
        assert problem_of(tmp_path, {"provider": "openai_compat", "url": server.url}) is None
    assert not server.requests


@pytest.mark.parametrize(
    ("runtime", "cause"),
    [
        ({"provider": "command", "command": ["./absent"]}, "no such program"),
        ({"provider": "claude", "command": ["true"]}, "needs api_key"),
        ({"provider": "claude", "command": ["false"], "api_key": "k"}, "exit status 1"),
    ],
)
def test_a_problem_is_named(tmp_path, runtime, cause):
    assert cause in problem_of(tmp_path, runtime)


def test_a_server_that_is_down_is_a_problem(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot connect" in problem_of(tmp_path, {"provider": "webhook", "url": url})
