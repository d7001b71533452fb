import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingress.line import messages
from tests.judge import assert_sdk_accepts

PIECES = st.sampled_from(["a", "字", "😀", "word ", "。", ". ", "\n", "\n\n", " "])
LONG_TEXTS = st.lists(st.builds(str.__mul__, PIECES, st.sampled_from([1, 2, 999, 2499, 4999])), max_size=8)


def parts(text):
    return [message["text"] for message in messages.texts(text)]


@settings(derandomize=True, deadline=None, database=None)
@given(LONG_TEXTS.map("".join))
def test_parts_fit_and_lose_only_white_space(text):
    split = parts(text)
    assert all(part.strip() and len(part.encode("utf-16-le")) <= 10_000 for part in split)
    assert "".join("".join(split).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("", []),
        (" \n", []),
        ("a" * 5000, [5000]),
        ("a" * 5001, [5000, 1]),
        ("a" + "😀" * 2500, [2500, 1]),
        ("a" * 4500 + "\n\n" + "b " * 500, [4502, 1000]),
        ("字" * 4500 + "。" + "字" * 1000, [4501, 1000]),
        ("a" * 10 + "\n\n" + "b" * 5000, [5000, 12]),
    ],
    ids=["empty", "blank", "full", "over", "surrogates", "paragraph", "sentence", "early break"],
)
def test_where_a_text_is_cut(text, lengths):
    assert [len(part) for part in parts(text)] == lengths


def test_line_accepts_every_kind_that_we_build(line, client):
    user, long = line.user(), "😀 " * 5000
    for built in (
        messages.texts(long),
        messages.with_buttons(long, {"確認": "yes", "a label well over twenty characters": "no"}),
        [messages.button_card("Ready", "Show", "show")],
    ):
        assert client.reply(line.text(user, "hi")["replyToken"], {"messages": built}).status == 200
    assert "".join(line.texts(user)) == long + long + "Ready"
    assert_sdk_accepts(line.calls)


def test_buttons_go_under_the_last_message():
    built = messages.with_buttons("a" * 5001, {"Yes": "yes"})
    assert ["quickReply" in message for message in built] == [False, True]
