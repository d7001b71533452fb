from hypothesis import given
from hypothesis import strategies as st

from gateway.admin.dashboard import plots, words
from ingress.inbox.lifecycle import Status
from ingress.inbox.storage.connection import Inbox
from ingress.operations.actions import ACTIONS
from ingress.platform import clock
from ingress.platform.home import Home


@given(st.integers(0, 10**9))
def test_an_axis_holds_its_highest_bar_without_dwarfing_it(highest):
    top = plots.ceiling(highest)
    assert highest <= top <= max(2, 1.5 * highest) and top % 2 == 0


def test_tallies_land_in_the_bar_of_their_minute(tmp_path, monkeypatch):
    now = 60 * 600_000 + 30
    with Inbox(Home(tmp_path)) as inbox:
        for minutes_ago, route, bucket, count in (
            (60, "reply", 5, 50),
            (59, "push", 120, 2),
            (0, "reply", 1, 18),
        ):
            monkeypatch.setattr(clock, "now", lambda at=now - 60 * minutes_ago: at)
            with inbox.transaction():
                for name in ("accepted", f"delivered:{route}", f"answered_within:{bucket}"):
                    inbox.tallies[name] += count
        hour, day = plots.read(inbox, "1h"), plots.read(inbox, "24h")
    assert [bar[1:] for bar in hour.bars] == [(2, 0, 2), *[(0, 0, 0)] * 58, (18, 18, 0)]
    assert (hour.total[1:], hour.within(0.5), hour.within(0.9), hour.within(0.95)) == ((20, 18, 2), 1, 1, 120)
    assert (day.total[1:], day.highest, day.within(0.5)) == ((70, 68, 2), 52, 5)


def test_every_state_and_action_has_its_words():
    assert words.STATES.keys() == set(Status) and words.ACTIONS.keys() == {
        *ACTIONS,
        "replay",
        "show_payload",
        "forget",
    }
    spans = [words.duration("en", seconds) for seconds in (-1, 0.54, 60, 150, 86400, 4 * 86400)]
    assert spans == ["0 s", "0.5 s", "60 s", "2 min 30 s", "24 h", "4 d"]
