from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw

from ingress.conversations.history import History
from ingress.platform import sqlite
from ingress.platform.home import Home
from tests.history import exchange, texts


def test_every_turn_learns_that_a_locked_history_did_not_record_it(tmp_path, monkeypatch):
    home = Home(tmp_path)
    with History(home) as history, ThreadPoolExecutor(4) as pool:
        assert history.recent("s", "a", 5, 100) == []
        monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.3)
        with closing(apsw.Connection(str(home.sessions))) as other, sqlite.immediate(other):
            turns = [pool.submit(history.record, "s", "a", exchange(said, "ok"), 5) for said in "1234"]
            assert [type(turn.exception()) for turn in turns] == [apsw.BusyError] * 4
        history.record("s", "a", exchange("5", "ok"), 5)
        assert texts(history, "s", "a") == ["5", "ok"]
