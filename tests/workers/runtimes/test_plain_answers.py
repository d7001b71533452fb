"""An answer that skips the Markdown parser must be one that the parser would leave unchanged."""

import random
import re
import string

from workers.runtimes import markdown

PIECES = [
    *string.punctuation,
    *"\n\r\t\0\x0b\x85\xa0\u2028\u3000 1²Ⅳ。📎",
    *("\n\n", "  \n", "&amp;", "<br>", "**", "1. ", "---", "https://a.example/", "📎DELIVER:a"),
    *["word", "營業", "\nword"] * 15,
]


def test_skipping_the_parser_changes_no_answer(monkeypatch):
    chance = random.Random(0)
    texts = ["".join(chance.choices(PIECES, k=chance.randint(1, 8))) for _ in range(5000)]
    flattened = list(map(markdown.flatten, texts))
    assert sum(bool(markdown._PLAIN.fullmatch(text)) for text in texts) > 500
    monkeypatch.setattr(markdown, "_PLAIN", re.compile("(?!)"))
    assert flattened == list(map(markdown.flatten, texts))
