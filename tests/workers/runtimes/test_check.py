import socket

import pytest

from tests.workers.runtimes.turns import completion, make_turn, serving, shell
from workers.runtimes.check import problem
from workers.runtimes.probe import Channel


def problem_of(root, runtime, **more):
    turn = make_turn(root, runtime=runtime, **more)
    found = problem(turn.home, turn.employee, Channel("U" + "0" * 32, ("secret",)))
    assert [path.name for path in turn.employee.folder.iterdir()] == ["agent.toml"]
    return found and found.detail


def test_a_sound_runtime_has_no_problem_and_runs_no_turn(tmp_path):
    assert problem_of(tmp_path, {}) is None
    assert problem_of(tmp_path, shell("touch ran"), container={"sandbox_enabled": True}) is None
    with serving(lambda _: completion(".")) as server:
        assert problem_of(tmp_path, {"provider": "openai_compat", "url": server.url}) is None
    assert [request.json["max_tokens"] for request in server.requests] == [1]


def test_a_fallback_with_a_dead_key_is_a_problem(tmp_path):
    with serving(lambda _: completion(".")) as own, serving(lambda _: (401, {}, b"")) as spare:
        runtime = {"provider": "openai_compat", "url": own.url, "fallbacks": [{"url": spare.url}]}
        assert problem_of(tmp_path, runtime) == "fallbacks[0]: HTTP 401"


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
