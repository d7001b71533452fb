from contextlib import closing

from ingress.conversations.history import MIGRATIONS, History
from ingress.platform import sqlite
from ingress.platform.digests import digest
from ingress.platform.home import Home
from tests.history import exchange, texts


def test_schema_1_keeps_its_order_and_can_still_be_unsent_and_rerun(tmp_path):
    home = Home(tmp_path)
    old = [("one", ["1"]), ("1. two\n2. three", ["2", "3"]), ("a tap", []), ("four", ["4"])]
    with closing(sqlite.connect(home.sessions, MIGRATIONS[:1])) as db:
        for number, (said, ids) in enumerate(old, 1):
            row = (number, said, f"answer {number}")
            db.execute("INSERT INTO exchanges VALUES (?, 's', 'assistant', 100, ?, ?)", row)
            db.executemany("INSERT INTO messages VALUES (?, ?)", [(digest(one), number) for one in ids])
    with History(home) as history:
        assert list(filter(None, texts(history, "s"))) == [
            text for number, (said, _) in enumerate(old, 1) for text in (said, f"answer {number}")
        ]
        history.erase_messages(["3"])
        history.record("s", "assistant", exchange("four", "again", "4"))
        assert texts(history, "s") == ["one", "answer 1", "a tap", "answer 3", "four", "again"]
        assert history.expire(101) == 4
