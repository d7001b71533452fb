"""The `claude` runtime around a stand-in program. test_claude_code.py has the real one."""

import json
import sys

import pytest

from ingress.config.employee import Capabilities
from tests.workers.runtimes.messages_api import stream
from tests.workers.runtimes.turns import make_turn, serving
from workers.runtimes import claude
from workers.runtimes.base import Decision, RuntimeUnavailable, TurnFailed
from workers.runtimes.claude_tools import Tools

PRELUDE = """
import http.client, json, os, sys
def call(body={}, path="/v1/messages?beta=true", key=os.environ["ANTHROPIC_API_KEY"]):
    api = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    api.request("POST", path, json.dumps(body), {"x-api-key": key, "anthropic-version": "1"})
    response = api.getresponse()
    response.read()
    return response.status
def say(**message):
    print(json.dumps(message), flush=True)
def finish(value):
    say(type="result", result="```\\n" + json.dumps(value), total_cost_usd=0.5)
prompt = json.loads(input())
"""


@pytest.fixture
def api():
    with serving(lambda request: server.respond(request)) as server:
        server.respond = lambda _: stream("hi")
        yield server


@pytest.fixture
def turn_of(tmp_path, api):
    def make(source, **more):
        command = [sys.executable, "-c", PRELUDE + source]
        runtime = {"provider": "claude", "command": command, "url": api.url, "api_key": "secret://env/KEY"}
        return make_turn(tmp_path, runtime=runtime, **more)

    return make


@pytest.mark.parametrize("sandboxed", [False, True])
def test_the_model_is_reached_with_a_key_that_the_program_never_has(api, turn_of, sandboxed):
    turn = turn_of("finish([call(), call(), dict(os.environ)])", container={"sandbox_enabled": sandboxed})
    *statuses, environment = json.loads(claude.run(turn))
    assert statuses == [200, 200] and "resolved-KEY" not in str(environment)
    request = api.requests[0]
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages?beta=true", "resolved-KEY")
    assert request.headers["anthropic-version"] == "1"
    assert turn.controls.spent == [(20, 10, 50)]


def test_the_proxy_is_no_way_out_of_an_offline_sandbox(api, turn_of):
    linked = {"messages": [{"content": [{"type": "image", "source": {"type": "url", "url": api.url}}]}]}
    bodies = [{"tools": [{"type": "web_fetch_20250910"}]}, {"mcp_servers": [{}]}, linked]
    source = f"finish([call(key='guess'), call(path='/v1/files'), *map(call, {bodies})])"
    assert json.loads(claude.run(turn_of(source, container={"sandbox_enabled": True}))) == [
        401,
        404,
        400,
        400,
        400,
    ]
    assert not api.requests


def test_a_model_that_is_busy_from_the_start_holds_the_message_back(api, turn_of):
    api.respond = lambda _: (529, {"Retry-After": "9"}, b"")
    with pytest.raises(RuntimeUnavailable, match="HTTP 529") as caught:
        claude.run(turn_of("while True: call()"))
    assert caught.value.retry_after == 9


def test_a_turn_that_has_begun_fails_and_is_still_paid_for(api, turn_of):
    api.respond = lambda _: stream("hi") if len(api.requests) == 1 else (429, {}, b"")
    turn = turn_of("call(); sys.exit(call() == 429)")
    with pytest.raises(TurnFailed, match="exit status 1"):
        claude.run(turn)
    assert turn.controls.spent == [(10, 5, None)]


@pytest.mark.parametrize("source", ["sys.exit(1)", "print('Usage: claude')"])
def test_a_program_that_never_asked_the_model_never_started(turn_of, source):
    with pytest.raises(RuntimeUnavailable, match="did not start"):
        claude.run(turn_of(source))


def test_a_message_that_the_program_chokes_on_is_not_tried_for_ever(turn_of):
    with pytest.raises(TurnFailed, match="ended with an error"):
        claude.run(turn_of("say(type='result', is_error=True)"))


def test_a_prompt_becomes_a_card(turn_of):
    request = {
        "subtype": "can_use_tool",
        "tool_name": "Bash",
        "input": {"command": "rm \u202ex", "description": "ok"},
    }
    turn = turn_of(
        f"say(type='control_request', request_id='r', request={request}); finish(json.loads(input()))",
        capabilities={"approval_required_tools": ["Bash"]},
        decisions=[Decision(True)],
    )
    reply = json.loads(claude.run(turn))["response"]
    assert (reply["request_id"], reply["response"]["behavior"]) == ("r", "allow")
    assert turn.controls.calls == [("approve", "May I use the tool Bash?\ncommand: rm \\u202ex")]


@pytest.mark.parametrize(
    "prompt",
    [
        {"tool_name": "Write", "input": {}, "decision_reason_type": "rule"},
        {"tool_name": "Bash", "input": {"command": "cp a b"}},
        {"tool_name": "Bash", "input": {"command": "rm " + "x" * 2000}, "decision_reason_type": "rule"},
    ],
    ids=["other tool", "other command", "too long to show"],
)
def test_the_user_cannot_approve_what_the_operator_did_not_offer(tmp_path, prompt):
    turn = make_turn(tmp_path, decisions=[Decision(True)])
    assert (
        Tools(Capabilities(approval_required_tools=("Bash(rm *)",))).decide(turn, prompt)["behavior"]
        == "deny"
    )
    assert not turn.controls.calls


def test_denying_wins_in_any_letter_case():
    tools = Tools(Capabilities(("Bash(ls *)", " read ", "Write"), ("BASH(*)", "Write(a)"), ("Edit",)))
    assert tools.offered == ["Edit", "Read", "Write"]


@pytest.mark.parametrize("rule", ["Bsh", "Bash(rm *", "Bash,Write", "", "*"])
def test_a_mistyped_gate_stops_the_turn(rule):
    with pytest.raises(RuntimeUnavailable, match="denied_tools"):
        Tools(Capabilities(allowed_tools=("Bash",), denied_tools=(rule,)))


@pytest.mark.parametrize("answers", [0, 1])
def test_a_server_error_is_harmless_only_before_the_model_has_answered(api, turn_of, answers):
    api.respond = lambda _: stream("hi") if len(api.requests) <= answers else (500, {}, b"")
    with pytest.raises(TurnFailed) as caught:
        claude.run(turn_of("call(); call(); sys.exit(1)"))
    assert (caught.value.cause, caught.value.harmless) == ("server_error", not answers)
