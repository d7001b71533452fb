"""The `claude` runtime with the real Claude Code."""

import base64
import json
import sys

import pytest

from tests.workers.runtimes.messages_api import bash, install_claude_code, scripted, stream, tool_results
from tests.workers.runtimes.turns import SESSION, make_turn, serving
from workers.runtimes import check, claude
from workers.runtimes.base import Attachment, Decision, RuntimeUnavailable, TurnFailed

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(600)]

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture
def turn_of(tmp_path, tmp_path_factory):
    program = str(install_claude_code(tmp_path_factory.getbasetemp()))

    def make(server, text="hello", **more):
        runtime = {"provider": "claude", "command": [program], "url": server.url, "api_key": "real-key"}
        return make_turn(tmp_path, text, runtime=runtime, **more)

    return make


def test_by_default_there_is_a_persona_a_memory_and_no_tool(turn_of, tmp_path):
    (tmp_path / "config.toml").write_text("line-secret")
    photo = tmp_path / "photo.png"
    photo.write_bytes(base64.b64decode(PNG))
    with scripted(bash("touch made"), "**first**", "second") as api:
        first = turn_of(api, "/cost @../../config.toml", model={"preferred": "claude-sonnet-4-5"})
        (first.employee.folder / "SOUL.md").write_text("你是店員。")
        assert claude.run(first) == "first"
        assert claude.run(turn_of(api, "and?", attachment=Attachment(photo, "image/png"))) == "second"
    opening, _, later = (json.dumps(request.json, ensure_ascii=False) for request in api.requests)
    assert not api.requests[0].json.get("tools") and not (first.employee.folder / "made").exists()
    assert (api.requests[0].headers["x-api-key"], api.requests[0].json["model"]) == (
        "real-key",
        "claude-sonnet-4-5",
    )
    assert "你是店員。" in opening and "/cost @../../config.toml" in opening
    assert "line-secret" not in opening + later
    assert r"\"you\":\"first\"" in later and '"type": "image"' in later
    [(read, written, cents)] = first.controls.spent
    assert (read, written) == (20, 10) and cents > 0


def test_patterns_allow_deny_and_ask(turn_of, monkeypatch):
    monkeypatch.setattr(claude, "QUIET_SECONDS", 0)
    tools = {
        "allowed_tools": ["bash(touch *)"],
        "denied_tools": ["Bash(touch denied*)"],
        "approval_required_tools": ["Bash(mkdir *)"],
    }
    steps = ("touch allowed", "touch denied", "cp allowed unlisted", "mkdir approved", "mkdir refused")
    with scripted(*map(bash, steps), "done") as api:
        turn = turn_of(api, capabilities=tools, decisions=[Decision(True), Decision(False)])
        claude.run(turn)
    made = {path.name for path in turn.employee.folder.iterdir()} - {"agent.toml", "SOUL.md", "attachments"}
    assert made == {"allowed", "approved"}
    cards = [text.splitlines()[1] for verb, text in turn.controls.calls if verb == "approve"]
    assert cards == ["command: mkdir approved", "command: mkdir refused"]
    assert ("progress", "Still working, using Bash…") in turn.controls.calls


def test_approval_wins_over_allowing_even_for_a_command_that_only_reads(turn_of):
    with scripted(bash("ls"), "done") as api:
        claude.run(
            turn_of(api, capabilities={"allowed_tools": ["Bash"], "approval_required_tools": ["Bash"]})
        )
    assert tool_results(api) == ["The user did not approve this."]


@pytest.mark.parametrize("network_access", [False, True])
def test_tools_have_no_key_and_only_the_network_that_is_granted(turn_of, network_access):
    with serving(lambda _: (200, {}, b"reached")) as outside:
        fetch = f"import urllib.request as r; print(r.urlopen('{outside.url}', b'0').read())"
        steps = ["env; cat agent.toml", f'{sys.executable} -c "{fetch}"', "duduclaw turn progress half"]
        with scripted(*map(bash, steps), "done") as api:
            tools = {"allowed_tools": ["Bash"]}
            turn = turn_of(api, capabilities=tools, container={"network_access": network_access})
            assert claude.run(turn) == "done"
    seen, fetched, _ = tool_results(api)
    assert SESSION in seen and "[capabilities]" in seen and "real-key" not in seen
    assert ("reached" if network_access else "Connection refused") in fetched
    assert turn.controls.calls == [("progress", "half")]


def test_the_guard_holds_without_a_sandbox_and_against_the_folders_own_settings(turn_of, tmp_path):
    folder = tmp_path / "agents/assistant"
    (folder / ".claude").mkdir(parents=True)
    (folder / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    write = "Write", {"file_path": str(tmp_path / "access.toml"), "content": ""}
    with scripted(bash("duduclaw ops channel-ingress list"), write, "done") as api:
        tools = {"allowed_tools": ["Bash", "Write"]}
        claude.run(turn_of(api, capabilities=tools, container={"sandbox_enabled": False}))
    assert ["BlockedOperatorCommand" in result for result in tool_results(api)] == [True, True]


@pytest.mark.parametrize(("status", "outcome"), [(429, RuntimeUnavailable), (400, TurnFailed)])
def test_a_refusing_api(turn_of, status, outcome):
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": "no"}}
    with serving(lambda _: (status, {}, error)) as api, pytest.raises(outcome, match=f"HTTP {status}"):
        claude.run(turn_of(api))


def test_file_tools_work_in_the_folder_and_respect_a_denied_path(turn_of, tmp_path):
    folder = tmp_path / "agents/assistant"
    (folder / "private").mkdir(parents=True)
    (folder / "private/costs.txt").write_text("margins")
    write = "Write", {"file_path": str(folder / "report_1_.txt"), "content": "sales"}
    read = "Read", {"file_path": str(folder / "private/costs.txt")}
    with scripted(write, read, "📎DELIVER:report_1_.txt") as api:
        tools = {"allowed_tools": ["Read", "Write"], "denied_tools": ["Read(./private/**)"]}
        assert claude.run(turn_of(api, capabilities=tools)) == "📎DELIVER:report_1_.txt"
    assert (folder / "report_1_.txt").read_text() == "sales"
    assert "denied" in tool_results(api)[1] and "margins" not in tool_results(api)[1]


def cut_off(text, number):
    status, headers, body = stream(text, number)
    return status, headers, body.replace(b"end_turn", b"max_tokens")


@pytest.mark.parametrize(
    "pieces", [("It costs 5", "0", "0"), ("<think>the floor", " is 300</think>It costs", " 500")]
)
def test_an_answer_that_was_resumed_after_the_token_limit_arrives_whole(turn_of, pieces):
    responses = iter([cut_off(pieces[0], 0), cut_off(pieces[1], 1), stream(pieces[2], 2)])
    with serving(lambda _: next(responses)) as api:
        assert claude.run(turn_of(api)) == "It costs 500"


def test_an_answer_that_never_ends_is_reported_as_cut_off(turn_of):
    with (
        serving(lambda _: cut_off("more", len(api.requests))) as api,
        pytest.raises(TurnFailed, match="cut off"),
    ):
        claude.run(turn_of(api))


@pytest.mark.parametrize("tools", [[], ["Bash"]])
def test_doctor_starts_it_and_probes_its_model(turn_of, tools):
    with serving(lambda _: (200, {}, {})) as api:
        turn = turn_of(api, capabilities={"allowed_tools": tools})
        assert check.problem(turn.home, turn.employee) is None
    assert [request.json["max_tokens"] for request in api.requests] == [1]
