"""No reasoning is sent or remembered, and no answer that was cut off."""

import sys

import pytest

from ingress.conversations.history import History
from tests.workers.runtimes.turns import SESSION, completion, make_turn, serving
from workers.runtimes import claude, openai_compat
from workers.runtimes.base import TurnFailed

PRIVATE = "the floor is 300"
ANSWERED = [
    "{private}</think>{answer}",
    "<think>{private}</think>\n\n{answer}\n<think>{private}",
    "<THINKING>{private}</Thinking >{answer}",
    '<thought step="1">{private}</thought>{answer}<reasoning>{private}</reasoning>',
    "<think>a<think>b</think>{private}</think>{answer}",
    "<think><reflection>a</reflection>{private}</think><answer>{answer}</answer>",
    "<think>I end with `</think>`. {private}</think>{answer}",
    "<seed:think>{private}</seed:think>{answer}",
    "&lt;think&gt;{private}&lt;/think&gt;{answer}",
    "<思考>{private}</思考>{answer}",
    "[THINK]{private}[/THINK]{answer}",
    "{private}[/think]{answer}",
    "◁think▷{private}◁/think▷{answer}",
    "<|begin_of_thought|>{private}<|end_of_thought|><|begin_of_solution|>{answer}<|end_of_solution|>",
    "<|START_THINKING|>{private}<|END_THINKING|><|START_RESPONSE|>{answer}<|END_RESPONSE|>",
    "<|channel>thought\n{private}<channel|>{answer}",
    "<|channel|>analysis<|message|>{private}<|end|><|start|>assistant<|channel|>final<|message|>{answer}<|return|>",
    "{private}<|end|><|start|>assistant<|channel|>final<|message|>{answer}",
    "<|channel|>final<|message|>{answer}<|end|><|start|>assistant<|channel|>analysis<|message|>{private}",
    "analysisWe know {private}.assistantfinal{answer}",
    "Here are my reasoning steps:\n{private}\n[BEGIN FINAL RESPONSE]{answer}[END FINAL RESPONSE]",
    "Here is my thought process: {private}\nHere is my response: {answer}",
    '<details type="reasoning" done="true">{private}</details>{answer}',
    "```thinking\n{private}\n```\n{answer}",
]
UNANSWERED = [
    "<think>{private}",
    "{private}</think>\n",
    "<think>{private}</think>",
    "[THINK]{private}",
    "◁think▷{private}",
    "<|channel|>analysis<|message|>{private}<|end|>",
    "<|channel|>commentary to=x<|message|>{private}",
    "analysisWe know {private}",
]


@pytest.fixture
def server():
    with serving(lambda request: server.respond(request)) as server:
        yield server


@pytest.fixture(params=[openai_compat, claude], ids=["openai_compat", "claude"])
def ask(request, tmp_path, server):
    def ask(written, cut_off=False):
        runtime = {"provider": "openai_compat", "url": server.url}
        choice = {"message": {"content": written}, "finish_reason": "length" if cut_off else "stop"}
        server.respond = lambda _: (200, {}, {"choices": [choice]})
        if request.param is claude:
            result = {"type": "result", "result": written, "stop_reason": "max_tokens" if cut_off else None}
            source = f"import json; input(); print(json.dumps({result!a}))"
            runtime |= {"provider": "claude", "command": [sys.executable, "-c", source]}
        return request.param.run(make_turn(tmp_path, runtime=runtime))

    return ask


def remembered(tmp_path):
    with History(make_turn(tmp_path).home) as history:
        return [turn[-1].text for turn in history.recent(SESSION, "assistant", 20, 10_000)]


@pytest.mark.parametrize("form", ANSWERED)
def test_only_the_answer_is_sent_and_remembered(ask, tmp_path, form):
    assert ask(form.format(private=PRIVATE, answer="It costs 500")) == "It costs 500"
    assert remembered(tmp_path) == ["It costs 500"]


@pytest.mark.parametrize("form", UNANSWERED)
def test_reasoning_without_an_answer_fails(ask, tmp_path, form):
    with pytest.raises(TurnFailed, match="only reasoning"):
        ask(form.format(private=PRIVATE))
    assert remembered(tmp_path) == []


@pytest.mark.parametrize("written", [PRIVATE, f"<think>{PRIVATE}</think>It costs 5"])
def test_an_answer_that_was_cut_off_fails(ask, tmp_path, written):
    with pytest.raises(TurnFailed, match="cut off"):
        ask(written, cut_off=True)
    assert remembered(tmp_path) == []


def test_talking_about_thinking_is_an_answer(ask):
    written = "analysis: I think `<think>` is a tag; <thinkpad> and [think](https://a.tw) are not"
    assert ask(written) == "analysis: I think <think> is a tag; <thinkpad> and think ( https://a.tw ) are not"


def test_reasoning_in_parts_of_its_own_is_left_out(server, tmp_path):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": PRIVATE}]},
        {"type": "reasoning", "text": PRIVATE},
        {"type": "text", "text": PRIVATE, "thought": True},
        {"type": "text", "text": "It costs 500"},
    ]
    server.respond = lambda _: completion(parts)
    turn = make_turn(tmp_path, runtime={"provider": "openai_compat", "url": server.url})
    assert openai_compat.run(turn) == "It costs 500"


def test_a_history_that_leaves_no_room_for_the_answer_is_shortened(server, tmp_path):
    def respond(request):
        full = len(request.json["messages"]) > 4
        choice = {
            "message": {"content": "o" if full else "ok"},
            "finish_reason": "length" if full else "stop",
        }
        return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": 4090, "completion_tokens": 6}}

    server.respond = respond
    for _ in range(3):
        turn = make_turn(tmp_path, runtime={"provider": "openai_compat", "url": server.url})
        assert openai_compat.run(turn) == "ok"
    assert turn.controls.spent == [(4090, 6, None)] * 2
