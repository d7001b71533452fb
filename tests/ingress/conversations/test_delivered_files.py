import pytest

from ingress.config.messages import Wording
from ingress.conversations import delivered_files

READY = "The file {} is ready. It cannot be sent in this chat, so please ask our staff for it."


def offer(answer, folder):
    assert delivered_files.MARK in answer
    return delivered_files.extract(answer, folder, Wording("en"))


@pytest.mark.parametrize(
    "name",
    ["報價單\u3000王小明.pdf", "a\xa0b.pdf", "👨‍👩‍👧.png", "ใบ\u200bเสนอ.pdf", "🫩.png", "「甲」", "_a_"],
)
def test_a_name_may_hold_what_people_type(tmp_path, name):
    (tmp_path / name).write_text("abc")
    assert offer(f"📎DELIVER:{name}", tmp_path) == (READY.format(name), {name: 3})


@pytest.mark.parametrize("name", ["a\u202efdp.exe", "a\x1b.pdf", "a\u2028b.pdf"])
def test_a_name_that_would_display_as_another_is_refused_and_logged(tmp_path, monkeypatch, name):
    logged = []
    monkeypatch.setattr(
        delivered_files.log, "warning", lambda event, **fields: logged.append((event, fields))
    )
    (tmp_path / name).touch()
    assert offer(f"📎DELIVER:{name}", tmp_path) == ("A file could not be provided.", {})
    assert logged == [("files_not_delivered", {"agent": tmp_path.name, "refused": 1, "over_limit": 0})]


@pytest.mark.parametrize(
    "line",
    [
        "📎DELIVER：a.pdf",
        "\u3000📎\ufe0f Deliver : a.pdf\r",
        "- 📎DELIVER:a.pdf",
        "1. 📎DELIVER:`a.pdf`",
        "**📎DELIVER:a.pdf**",
        "📎 **DELIVER:** a.pdf",
        "📎DELIVER:「a.pdf」",
        "📎DELIVER:<a.pdf>",
    ],
)
def test_the_line_is_read_as_a_model_writes_it(tmp_path, line):
    (tmp_path / "a.pdf").touch()
    assert offer(f"Here.\n{line}\n", tmp_path) == (f"Here.\n\n{READY.format('a.pdf')}", {"a.pdf": 0})


def test_files_past_the_limit_are_mentioned_and_repeats_do_not_count(tmp_path):
    names = [f"{number}.txt" for number in range(21)]
    for name in names:
        (tmp_path / name).touch()
    said, found = offer("\n".join(f"📎DELIVER:{name}" for name in ["0.txt", *names]), tmp_path)
    assert list(found) == names[:20]
    assert said.endswith("One answer can carry 20 files, so 1 more could not be provided.")


def test_an_ordinary_paperclip_is_text(tmp_path):
    assert offer("📎 Delivery: tomorrow", tmp_path) == ("📎 Delivery: tomorrow", {})
