"""All that a provider bills is counted in the budget."""

import sys

import pytest

from tests.workers.runtimes.messages_api import stream
from tests.workers.runtimes.test_claude import PRELUDE
from tests.workers.runtimes.turns import completion, make_turn, serving
from workers.runtimes import check, claude, openai_compat
from workers.runtimes.base import Attachment, TurnFailed
from workers.runtimes.model import system_prompt

BUDGET = {"daily_cap_cents": 100}


@pytest.fixture
def server():
    with serving(lambda request: server.respond(request)) as server:
        server.respond = lambda _: completion("ok")
        yield server


@pytest.fixture
def turn_of(tmp_path, server):
    runtime = {"provider": "openai_compat", "url": server.url}
    return lambda text="字" * 300, **more: make_turn(tmp_path, text, runtime=runtime, **more)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 20, "completion_tokens": 198, "total_tokens": 623},
        {"prompt_tokens": 20, "total_tokens": 623},
        {"prompt_tokens": 20.0, "completion_tokens": 603.0},
        {"input_tokens": 20, "output_tokens": 603},
        {
            "prompt_tokens": 20,
            "completion_tokens": 198,
            "completion_tokens_details": {"reasoning_tokens": 405},
        },
        {
            "prompt_tokens": 20,
            "completion_tokens": 603,
            "completion_tokens_details": {"reasoning_tokens": 405},
        },
    ],
)
def test_reasoning_is_counted_once_as_output(server, turn_of, usage):
    server.respond = lambda _: completion("ok", usage=usage)
    openai_compat.run(turn := turn_of())
    assert turn.controls.spent == [(20, 603, None)]


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_usage_that_is_not_reported_is_estimated(server, turn_of, usage):
    message = {"content": "好" * 100, "reasoning_content": "想" * 400}
    server.respond = lambda _: (200, {}, {"choices": [{"message": message}], "usage": usage})
    openai_compat.run(turn := turn_of())
    [(read, written, _)] = turn.controls.spent
    assert 300 <= read - len(system_prompt(turn.employee)) // 3 < 360 and 500 <= written < 550


def test_a_picture_is_not_estimated_by_its_bytes(turn_of, tmp_path):
    (tmp_path / "photo").write_bytes(bytes(1 << 20))
    turn = turn_of(attachment=Attachment(tmp_path / "photo", "image/png"), model={"vision": True})
    openai_compat.run(turn)
    assert 1000 < turn.controls.spent[0][0] < 3000


@pytest.mark.parametrize(
    ("response", "billed"),
    [
        (None, True),
        ((200, {"Content-Length": 99}, b"{"), True),
        ((200, {}, b'{"choices": [{"mess'), True),
        ((504, {}, b""), True),
        ((404, {}, b""), False),
        ((200, {}, {"error": {"message": "no"}}), False),
    ],
)
def test_a_failed_call_counts_if_the_model_may_have_run(server, turn_of, response, billed):
    server.respond = lambda _: response
    with pytest.raises(TurnFailed):
        openai_compat.run(turn := turn_of())
    assert [read >= 300 for read, _, _ in turn.controls.spent] == [True] * billed


def test_a_budget_without_prices_holds_messages_until_it_has_them(service, line, user, server):
    service.employee(runtime={"provider": "openai_compat", "url": server.url}, budget=BUDGET)
    event = service.start().say(user, "hi")
    service.wait(event, "ready", "runtime_unavailable")
    assert not server.requests
    service.employee(model={"input_cents_per_million": 15, "output_cents_per_million": 60})
    service.wait(event, "completed")
    assert line.texts(user) == ["ok"]


def test_doctor_names_the_missing_prices(turn_of):
    turn = turn_of(budget={"monthly_limit_cents": 100})
    assert "input_cents_per_million" in check.problem(turn.home, turn.employee).detail


def test_claude_needs_no_prices_and_a_turn_that_is_cut_short_still_costs(server, tmp_path):
    server.respond = lambda _: stream("hi")
    command = [sys.executable, "-c", PRELUDE + "call(); sys.exit(1)"]
    turn = make_turn(
        tmp_path, runtime={"provider": "claude", "command": command, "url": server.url}, budget=BUDGET
    )
    with pytest.raises(TurnFailed):
        claude.run(turn)
    [(read, written, cents)] = turn.controls.spent
    assert (read, written) == (10, 5) and cents > 0
