"""The command line, on the clocks that the test holds."""

import math
import os
import sys
from pathlib import Path

from cli.main import main
from ingress.platform import clock
from tests.clocks import Clocks

clocks = Clocks(Path(os.environ["TEST_CLOCK"]))
clock.now, clock.steady = clocks.wall, clocks.steady


def allow_ignoring_hangs():
    from ingress.platform.registry import ProcessEntry

    is_hung = ProcessEntry.hung.fget
    # The flag is read last, because a test sets it just before it steps the clock.
    ProcessEntry.hung = property(lambda entry: is_hung(entry) and not clocks.hangs_ignored)


def put_off_timed_calls():
    """These calls to LINE depend only on how long something takes, so a slow machine would add them."""
    from supervisor.periodic import channel_tokens, quotas
    from workers import progress

    for module, name in (
        (progress, "_LOADING_AFTER_SECONDS"),
        (channel_tokens, "_FIRST_TOKENS_SECONDS"),
        (quotas, "_FIRST_QUOTA_SECONDS"),
    ):
        assert hasattr(module, name), name
        setattr(module, name, math.inf)


if sys.argv[1:] == ["run"]:
    allow_ignoring_hangs()
    if not os.environ.get("TEST_TIMED_CALLS"):
        put_off_timed_calls()

main(prog_name="duduclaw")
