import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.runtimes.markdown import flatten


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("# Menu\n\n**Tea** and *cake*, `a_b`\nnext", "Menu\n\nTea and cake, a_b\nnext"),
        ("**營業時間：**每天**九點**開門", "營業時間：每天九點開門"),
        ("- a\n  - b\n- c\n\n3. x\n4. y", "• a\n  • b\n• c\n\n3. x\n4. y"),
        (
            "[map](https://example.com/a_b) <https://example.com>",
            "map ( https://example.com/a_b ) https://example.com",
        ),
        ("```py\nif a:\n    b = '**'\n```", "if a:\n    b = '**'"),
        ("| a | b |\n|---|---|\n| 1 | |\n| 2 | 3 |", "a | b\n1 | \n2 | 3"),
        ("> quoted\n\n---\n\n<b>1 &lt; 2</b>", "quoted\n\n———\n\n<b>1 < 2</b>"),
        ("2*3*4 and 2**3**4, ~~$10~~ $8", "2*3*4 and 2**3**4, ~~$10~~ $8"),
        ("[1]: https://example.com", "[1]: https://example.com"),
        ("- done\n📎DELIVER:out/__a__*b*.pdf\nbye", "• done\n\n📎DELIVER:out/__a__*b*.pdf\n\nbye"),
    ],
)
def test_markdown_reads_as_text(written, shown):
    assert flatten(written) == shown


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"*_`>#-[]()|\n !~a", "1. ", "    ", "**"]), max_size=30).map("".join))
def test_a_deliver_line_survives_whatever_comes_before(before):
    line = "📎DELIVER:_a_/*b*.txt"
    assert line in flatten(f"{before}\n{line}").splitlines()


@pytest.mark.parametrize("mark", ["*", "[", "> ", "- ", "*a _b ", "!["])
def test_endless_nesting_keeps_its_words(mark):
    assert "word" in flatten(mark * 3000 + "word" + mark[::-1] * 3000)
