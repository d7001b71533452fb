import pytest

from ingress.line import messages

CHARACTERS = ["👨‍👩‍👧‍👦", "🇹🇼", "👍🏽", "1️⃣", "น้ำ", "ที่", "か\u3099", "葛\U000e0100", "\u1112\u1161\u11ab"]


def parts(text):
    return [message["text"] for message in messages.texts(text)]


@pytest.mark.parametrize("whole", [*CHARACTERS, "https://example.com/menu", "1,250.50"])
def test_what_lies_across_the_limit_goes_whole_into_the_next_message(whole):
    for room in range(1, len(whole.encode("utf-16-le")) // 2):
        before = "字" * (5000 - room)
        assert parts(before + whole + "字") == [before, whole + "字"]


def test_a_row_of_flags_is_cut_between_two_flags():
    assert parts("字字" + "🇹🇼" * 1250) == ["字字" + "🇹🇼" * 1249, "🇹🇼"]


def test_a_space_keeps_the_mark_that_is_drawn_on_it():
    assert not parts("字" * 4500 + " \u0301" + "字" * 600)[1].startswith("\u0301")


def test_a_character_longer_than_a_message_is_still_sent():
    text = "a" + "\u0301" * 6000
    assert parts(text) == [text[:5000], text[5000:]]


@pytest.mark.parametrize("character", CHARACTERS)
def test_a_label_is_cut_between_characters(character):
    [message] = messages.with_buttons("?", {"字" * 19 + character + "字": "data"})
    assert message["quickReply"]["items"][0]["action"]["label"] == "字" * 19
