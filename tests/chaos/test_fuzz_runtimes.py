"""What models and their servers send, on input that nobody thought of."""

import re
import time

import orjson
import pytest
import requests
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingress.conversations import markers, picture_addresses
from ingress.line import rich_messages
from simulator.line import validation
from workers.runtimes import http_errors, labels, markdown, openai_usage, reasoning
from workers.runtimes.base import RuntimeUnavailable

thorough = settings(max_examples=300)


def made_of(*pieces, max_size=12):
    return st.lists(st.sampled_from(pieces), max_size=max_size).map("".join)


def json_with(*words):
    numbers = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
    word = st.sampled_from(words)
    return st.recursive(
        word | numbers | st.none() | st.booleans(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(word, inner, max_size=4),
        max_leaves=8,
    )


# Errors and usage

error_bodies = st.binary(max_size=20) | made_of(
    *("insufficient_quota", "invalid api key", "model ", "not found", "context length", '{"error":', "}"),
    *("limit ", "requested ", ", ", "9" * 5000, "12", "٣", "PRIVATE", "\0"),
).map(str.encode)
retry_after = made_of(
    *("1", ".", "-", "e9", "²", "9" * 400, "nan", " ", "Sat, ", "02 Jan ", "2027 ", "0000 ", "99999 "),
    *("10:00:00 ", "25:61 ", "GMT", "+9999", "-0000", ",", ":"),
    max_size=6,
)


@thorough
@given(st.integers(300, 599) | st.sampled_from((401, 429, 503)), error_bodies, retry_after)
def test_an_error_never_quotes_its_body_or_asks_for_an_absurd_wait(status, body, wait):
    response = requests.Response()
    response.status_code, response.headers["Retry-After"] = status, wait
    for error in (http_errors.of_model(response, body), http_errors.of_bot(response)):
        assert re.fullmatch(rf"HTTP {status}( \([a-z_]+\))?", str(error))
        assert not isinstance(error, RuntimeUnavailable) or 0 <= (error.retry_after or 0) <= 3600


@given(json_with("code", "message", "PRIVATE"), error_bodies)
def test_an_error_in_a_200_always_has_a_cause(error, body):
    rejected = http_errors.of_error_in_200(error, body)
    assert (rejected.cause or rejected.too_large) and "PRIVATE" not in str(rejected)


@thorough
@given(
    st.dictionaries(
        st.sampled_from(("prompt_tokens", "completion_tokens", "total_tokens", "completion_tokens_details")),
        json_with("reasoning_tokens", "12"),
    )
)
def test_usage_is_always_two_counts_that_sqlite_can_add_up(usage):
    counts = openai_usage.of_completion([{"role": "user", "content": "hello"}], {"usage": usage})
    assert all(type(count) is int and 0 <= count < 2**53 for count in counts)


# Reasoning

MARKINGS = [
    *(("<think>", "</think>"), ("<THINKING>", "</think>"), ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷")),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
]
thoughts = made_of(
    "PRIVATE", " ", "\n", "`", "```", "<", ">", "<think>", "<analysis>", "</analysis>", "[", "底價"
)


@thorough
@given(st.sampled_from(MARKINGS), thoughts, st.sampled_from(("both", "opened", "closed")))
def test_no_reasoning_is_left_whatever_it_holds(marking, thought, ends):
    opening, closing = marking
    if ends == "closed":
        thought = thought.replace("<think>", "").replace("<analysis>", "")
    written = (
        opening * (ends != "closed") + f"PRIVATE{thought}" + f"{closing}It costs 500" * (ends != "opened")
    )
    assert reasoning.remove(written) in ("", "It costs 500" * (ends != "opened"))


@given(made_of("I think ", "<b>", "a < b", "[1]", "analysis: ", "`<think>`", " ", "\n", "思考", "|"))
def test_an_answer_without_reasoning_is_left_alone(text):
    text = text.replace("``", "` `")
    assert reasoning.remove(text) == text


# Markdown and markers

MARKDOWN = (
    *("*", "**", "_", "`", "```", "\n", "\n\n", " ", "    ", "> ", "- ", "# ", "|", "|-|-|\n", "[", "]", "("),
    *(")", "![", "<", ">", "<br>", "\\", "---", "~~", "\t", "\r", "📎DELIVER:", "+ 1", "價", "\ufffc"),
)


@settings(max_examples=1000)
@given(st.lists(made_of(*MARKDOWN, max_size=5), min_size=2, max_size=5))
def test_flattening_loses_no_word_and_keeps_their_order(marks):
    words = [f"字{'甲乙丙丁戊'[number]}" for number in range(len(marks))]
    flat = markdown.flatten("".join(mark + word for mark, word in zip(marks, words, strict=True)))
    assert re.findall("字.", flat) == words


MARKERS = (
    *("[[handover]]", "[[choices: ", "a | b", "]]", "![x](https://shop.example/a.png)", "![", "](", ")", "`"),
    *("```", "line-messages", "\n", "\n", " ", "*", "- ", "\ufffc0\ufffc", "\ufffc", "[]", "text", "\r"),
)


@thorough
@given(made_of(*MARKERS))
@example("[[handover]]\ufffc")
@example("[[choices: \r[[handover]]")
def test_an_answer_that_only_repeats_the_customer_has_no_effect(text):
    marked = markers.parse(text, text, lambda _: False, blocks=True)
    assert not (marked.handover or marked.choices or marked.objects)


@thorough
@given(made_of(*MARKERS))
def test_each_picture_and_block_is_shown_once_and_no_placeholder_is(text):
    marked = markers.parse(text, "", lambda _: True, blocks=True)
    parts = list(marked.parts())
    assert [part for part in parts if not isinstance(part, str)] == list(marked.objects)
    assert not marked.objects or not any("\ufffc" in part for part in parts if isinstance(part, str))


@thorough
@given(made_of("..", ".", "/", "%2e", "%2F", "%25", "?", "#", "\\", "@", "a.png", ";", "\t", max_size=6))
def test_an_allowed_picture_stays_in_its_folder_and_carries_no_query(rest):
    folder = "https://shop.example/menu/"
    if picture_addresses.is_allowed(folder + rest, [folder], ""):
        fetched = requests.Request("GET", folder + rest).prepare().url
        assert fetched.startswith(folder) and not {"?", "#"} & set(fetched)


@thorough
@given(
    st.lists(
        made_of("a", "b", "😀", "👨‍👩‍👧‍👦" * 2, "長" * 19, "x" * 290, max_size=3).filter(bool),
        min_size=1,
        max_size=15,
        unique=True,
    ),
    st.booleans(),
)
def test_line_accepts_any_choices(choices, spoken):
    messages = rich_messages.with_choices([], choices, spoken=spoken)
    assert not list(validation.send({"to": "U1", "messages": messages}, "to"))


@thorough
@given(
    st.dictionaries(
        st.sampled_from(("type", "text", "altText", "contents", "quickReply", "originalContentUrl")),
        json_with("text", "flex", "image", "bubble", "type", "contents", "items", "action", "label", " "),
    )
)
def test_any_message_of_a_program_can_be_made_plain_text(message):
    messages = rich_messages.checked(message)
    plain = rich_messages.plainer(messages, 0)
    assert not plain or not list(validation.send({"to": "U1", "messages": plain}, "to"))


@given(made_of("⟦", "⟧", "〚", "[", "!", "<", "|", "`", "📎", "\n", "\u2028", '"', "\\", "a"))
@example("[📎[")
def test_a_quote_can_hold_no_label_no_marker_and_no_line_break(text):
    quoted = labels.quoted(text)
    assert isinstance(orjson.loads(quoted), str)
    assert not re.search(r"[⟦⟧〚📎\n\u2028]|\[\[|!\[|<\||```", quoted)


@pytest.mark.parametrize(
    "unit", ["<think a=", "[[", "![a](", "`", "* ", "- ", "|", "\n", " ", "1.", "model "]
)
def test_no_long_repetition_makes_a_parser_crawl(unit):
    """Four times the input may take four times as long. Sixteen times would be quadratic."""

    def seconds(text):
        began = time.thread_time()
        list(markers.parse(reasoning.remove(text) + "![a](https://a.example/a.png)", "", bool).parts())
        http_errors.of_error_in_200(None, text.encode())
        return time.thread_time() - began

    assert seconds(unit * (60_000 // len(unit))) < 9 * seconds(unit * (15_000 // len(unit))) + 0.2
