"""Erasures of the history that run at the same time."""

from concurrent.futures import ThreadPoolExecutor

from ingress.conversations.history import History
from ingress.platform.home import Home


def test_erasures_wait_for_each_other_s_checkpoints(tmp_path):
    home = Home(tmp_path)
    with History(home) as history:
        history.recent("chat", "assistant", 1, 1)

    def erase(thread):
        with History(home) as history:
            return [history.erase_messages([f"{thread}-{number}"]) for number in range(30)]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(erase, range(4))) == [[0] * 30] * 4
