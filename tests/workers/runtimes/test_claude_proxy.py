import json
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


REFUSED = """
import socket
def before_the_body():
    host, port = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").split(":")
    with socket.create_connection((host, port), timeout=20) as proxy:
        proxy.sendall(b"POST /v1/messages HTTP/1.1\\r\\nx-api-key: guess\\r\\nContent-Length: 9\\r\\n\\r\\n")
        return int(proxy.makefile().readline().split()[1])
large = "x" * (8 << 20)
finish([call(large * 4), call(large, key="guess"), call(large, path="/v1/files"), before_the_body()])
"""


def test_a_refusal_does_not_wait_for_the_body_and_reaches_a_client_that_is_still_sending(tmp_path):
    with network.listening(network.never_answer) as api:
        command = [sys.executable, "-c", PRELUDE + REFUSED]
        turn = make_turn(tmp_path, runtime={"provider": "claude", "command": command, "url": api.url()})
        assert json.loads(claude.run(turn)) == [413, 401, 404, 401]
    assert not api.requests
