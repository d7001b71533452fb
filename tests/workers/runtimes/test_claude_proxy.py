import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import network
from tests.service import wait_for
from tests.workers.runtimes.test_claude import PRELUDE
from tests.workers.runtimes.turns import make_turn
from workers.runtimes import claude
from workers.runtimes.base import TurnFailed

# It ends by itself, in the middle of a request, once the file `leave` is there.
SOURCE = """
import threading, time
say(type="system")
threading.Thread(target=call, daemon=True).start()
while not os.path.exists("leave"):
    time.sleep(0.01)
"""


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_request_to_the_model_ends_with_its_run(tmp_path, cancelled):
    with network.listening(network.never_answer) as api, ThreadPoolExecutor() as threads:
        command = [sys.executable, "-c", PRELUDE + SOURCE]
        turn = make_turn(tmp_path, runtime={"provider": "claude", "command": command, "url": api.url()})
        run = threads.submit(claude.run, turn)
        wait_for(lambda: api.requests or run.done())
        if cancelled:
            turn.controls.cancel()
        else:
            (turn.employee.folder / "leave").touch()
        assert isinstance(run.exception(), TurnFailed)
        wait_for(lambda: api.ended, 10)
