import click

from cli.common import refuse_employee
from ingress.platform.home import Home


@click.command()
def run() -> None:
    """Run the whole service in the foreground. SIGTERM or Ctrl-C drains it and stops it."""
    # Imported here, because `duduclaw --help` imports every command.
    from supervisor import service

    refuse_employee()
    service.run(Home.find())
