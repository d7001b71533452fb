"""Searching what was said."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingress.conversations import search_terms
from ingress.conversations.message import Message
from ingress.conversations.transcripts import Transcripts
from ingress.platform.digests import digest
from ingress.platform.home import Home

NEWEST = 1 << 62
SAID = [
    "我想訂六吋草莓蛋糕",
    "糕點和雞蛋",
    'A "Birthday" cake: 100% OR NOT*',
    "0912-345-678 🎂",
    "ケーキ เค้ก",
]


@pytest.fixture
def transcripts(tmp_path):
    with Transcripts(Home(tmp_path)) as transcripts:
        for number, text in enumerate(SAID):
            message = Message("customer", text, event=str(number), line_id=digest(str(number)))
            transcripts.record("chat", "assistant", [message])
        yield transcripts


def found(transcripts, text):
    return [SAID.index(one.message.text) for one in transcripts.search(text, NEWEST, 10)]


@pytest.mark.parametrize("indexed", [False, True])
def test_any_part_of_a_message_is_found_newest_first(transcripts, indexed):
    assert not indexed or (transcripts.index_more() and not transcripts.index_more())
    expected = {
        "糕": [1, 0],
        "蛋糕": [0],
        "草莓蛋糕": [0],
        "糕蛋": [],
        "birthDAY": [2],
        '"': [2],
        "0% OR": [2],
    }
    expected |= {"NOT*": [2], "2-345": [3], "2 345": [], "🎂": [3], "ーキ เค้": [4], "_": []}
    assert {text: found(transcripts, text) for text in expected} == expected


@given(st.text("ab 1蛋糕-🎂"), st.text("ab 1蛋糕-🎂", min_size=1), st.text("ab 1蛋糕-🎂"))
def test_a_message_has_every_term_of_a_search_for_its_part(before, part, after):
    wanted = {term.strip('"') for term in search_terms.query_for(part).split(" ")}
    assert wanted <= set(search_terms.of_message(before + part + after).split(" "))


@pytest.mark.parametrize("how", ["unsend", "new", "retention"])
def test_the_index_keeps_nothing_of_an_erased_message(transcripts, tmp_path, how):
    def on_disk():
        command = ["grep", "-rqF", "🎂", tmp_path]
        return subprocess.run(command, env={"PATH": "/usr/bin:/bin"}).returncode == 0

    transcripts.index_more()
    assert on_disk()
    match how:
        case "unsend":
            transcripts.erase_messages(["3"])
        case "new":
            transcripts.erase_chat("chat")
        case "retention":
            transcripts.expire(NEWEST)
    assert not on_disk()
    assert found(transcripts, "蛋糕") == ([0] if how == "unsend" else [])
