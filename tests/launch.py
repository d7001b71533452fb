"""The command line, with the service's clocks ahead by the seconds in a file that the test holds."""

import mmap
import os
import time
from pathlib import Path

from cli.main import main
from ingress.platform import clock

with Path(os.environ["TEST_CLOCK"]).open("r+b") as file:
    ahead = memoryview(mmap.mmap(file.fileno(), 16)).cast("d")
clock.now = lambda: time.time() + ahead[0]
clock.steady = lambda: time.monotonic() + ahead[1]

main(prog_name="duduclaw")
