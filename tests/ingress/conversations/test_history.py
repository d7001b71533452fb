from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import apsw
import pytest

from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.platform import clock
from ingress.platform.home import Home
from tests.history import exchange, texts
from workers.runtimes.model import HISTORY_CHARACTERS


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def record(home, said, ids=(), session="s", agent="a", keep=1000):
    with History(home) as history:
        asked = [exchange(said, "ok", message_id)[0] for message_id in ids or [None]]
        history.record(session, agent, [*asked, Message("employee", "ok", event=asked[0].event)], keep)


def said(home, session="s", agent="a", turns=1000, characters=HISTORY_CHARACTERS):
    with History(home) as history:
        return [turn[0].text for turn in history.recent(session, agent, turns, characters)]


def test_history_is_bounded_and_kept_apart(home):
    for text in "12345":
        record(home, text, keep=3)
    record(home, "other chat", session="t")
    record(home, "other employee", agent="b")
    assert said(home) == ["3", "4", "5"]
    assert said(home, turns=2) == said(home, characters=7) == ["4", "5"]


def test_turns_that_share_a_history_each_find_their_exchange_recorded(home):
    def turn(session):
        history.record(session, "a", exchange(session, "ok", session), 5)
        return texts(history, session, "a")

    sessions = list(map(str, range(200)))
    with History(home) as history, ThreadPoolExecutor(32) as pool:
        assert list(pool.map(turn, sessions)) == [[session, "ok"] for session in sessions]


def test_a_rerun_replaces_its_first_run(home):
    record(home, "first", ["m"])
    record(home, "again", ["m"])
    assert said(home) == ["again"]


def test_erasing_creates_nothing(home):
    with History(home) as history:
        assert (history.erase_chat("s"), history.erase_messages(["m"]), history.expire(1e12)) == (0, 0, 0)
    assert not list(home.root.iterdir())


@pytest.mark.parametrize(
    "erase",
    [
        lambda history: history.erase_chat("s"),
        lambda history: history.erase_chat("s", "a"),
        lambda history: history.erase_messages(["m2"]),
        lambda history: history.expire(150),
    ],
)
def test_erased_text_leaves_the_files(home, monkeypatch, erase):
    monkeypatch.setattr(clock, "now", lambda: 200)
    record(home, "stays", session="t")
    # Another process's connection keeps the WAL from being removed on close.
    other = apsw.Connection(str(home.sessions))
    other.pragma("user_version")
    monkeypatch.setattr(clock, "now", lambda: 100)
    record(home, "my-secret " * 2000, ["m2"])
    with History(home) as history:
        assert erase(history) == 2
    assert not [file for file in home.root.iterdir() if b"my-secret" in file.read_bytes()]
    assert said(home, session="t") == ["stays"]


def test_one_employee_forgets_alone(home):
    record(home, "x")
    record(home, "y", agent="b")
    with History(home) as history:
        history.erase_chat("s", "a")
    assert (said(home), said(home, agent="b")) == ([], ["y"])


def test_an_unsend_that_overtakes_its_turn_still_wins(home):
    assert said(home) == []
    with History(home) as history:
        history.erase_messages(["m2"])
    kept, unsent = exchange("kept", "", "m1")[0], exchange("unsent", "you said unsent", "m2")
    with History(home) as history:
        history.record("s", "a", [kept, *unsent])
        assert texts(history, "s", "a") == ["kept"]


def test_an_unsend_takes_the_answers_that_may_repeat_it_and_leaves_the_other_messages(home):
    kept, (unsent, answer) = exchange("kept", "", "m1")[0], exchange("unsent", "you said unsent", "m2")
    quote, answer_to_quote = exchange("this one", "you mean unsent", "m3")
    with History(home) as history:
        history.record("s", "a", [kept, unsent, answer])
        history.record("s", "a", [quote._replace(quotes=unsent.line_id), answer_to_quote])
        history.record("s", "a", exchange("later", "ok", "m4"))
        assert history.quoted("s", "a", unsent.line_id) == unsent
        assert history.quoted("another chat", "a", unsent.line_id) is None
        history.erase_messages(["m2"])
        assert texts(history, "s", "a") == ["kept", "this one", "later", "ok"]


def test_messages_without_a_turn_are_kept_in_order_and_without_a_limit(home):
    with History(home) as history:
        for speaker in ("customer", "staff", "customer"):
            history.record("s", "a", [Message(speaker, speaker)])
        assert texts(history, "s", "a") == ["customer", "staff", "customer"]


def test_expiry_goes_past_one_batch(home):
    with History(home) as history:
        for number in range(450):
            history.record("s", "a", exchange("x", "y", str(number)), 1000)
        assert history.expire(clock.now() + 1) == 900


def test_processes_record_at_once_into_a_new_database(home):
    with ProcessPoolExecutor(4, get_context("fork")) as pool:
        for done in [pool.submit(_record_fifty, home) for _ in range(4)]:
            done.result()
    assert len(said(home)) == 200


def _record_fifty(home):
    for _ in range(50):
        record(home, "x")
