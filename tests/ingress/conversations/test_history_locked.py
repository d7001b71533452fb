from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw

from ingress.conversations.history import Exchange, History
from ingress.platform import sqlite
from ingress.platform.home import Home


def test_every_turn_learns_that_a_locked_history_did_not_record_it(tmp_path, monkeypatch):
    home = Home(tmp_path)
    with History(home) as history, ThreadPoolExecutor(4) as pool:
        assert history.recent("s", "a", 5, 100) == []
        monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.3)
        with closing(apsw.Connection(str(home.sessions))) as other, sqlite.immediate(other):
            turns = [
                pool.submit(history.record, "s", "a", [said], Exchange(said, "ok"), 5) for said in "1234"
            ]
            assert [type(turn.exception()) for turn in turns] == [apsw.BusyError] * 4
        history.record("s", "a", ["5"], Exchange("5", "ok"), 5)
        assert history.recent("s", "a", 5, 100) == [Exchange("5", "ok")]
