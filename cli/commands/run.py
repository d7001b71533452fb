import os
import signal
import sys

import click

from cli.common import refuse_employee
from ingress.platform.home import Home


@click.command()
def run() -> None:
    """Run the whole service in the foreground. SIGTERM or Ctrl-C drains it and stops it."""
    if os.getpid() == 1:
        # The kernel drops a signal for which PID 1 has no handler. The supervisor soon installs its own.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Imported here, because `duduclaw --help` imports every command.
    from supervisor import service

    refuse_employee()
    service.run(Home.find())
