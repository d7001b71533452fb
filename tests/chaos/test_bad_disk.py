import pytest

from ingress.inbox.storage.connection import Inbox
from tests.chaos.stage import Stage


@pytest.mark.parametrize("made_before", [False, True])
@pytest.mark.parametrize("state", ["f", "r"])
def test_a_start_on_a_full_or_read_only_disk_is_refused_in_one_line(tmp_path, state, made_before):
    with Stage(tmp_path, seed=0) as stage:
        if made_before:
            Inbox(stage.home).close()
        stage.set_disk(state)
        done = stage.cli("run")
        assert done.returncode == 1
        assert done.stderr.startswith("Error: channel_ingress.db cannot be opened: "), done.stderr
        assert done.stderr.count("\n") == 1
