import sys
from contextlib import suppress

import click

from cli.common import refuse_employee


@click.command()
def demo() -> None:
    """See the real service at work against a simulated LINE, in a scratch home."""
    # Imported here, because `duduclaw --help` imports every command.
    from simulator.demo import EMAIL, Demo
    from simulator.scratch_service import scratch_service

    refuse_employee()
    with scratch_service() as service:
        scenes = Demo(service)
        scenes.show()
        click.secho("\nThe dashboard is open, with events that are waiting for you.", bold=True)
        click.echo(f"  Address   {service.dashboard}\n  Email     {EMAIL}\n  Password  {scenes.password}")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            click.echo("\nThere is no terminal, so the demo ends here. Run it in one to look around.")
            return
        click.echo(f"  Commands  DUDUCLAW_HOME={service.home.root} {sys.argv[0]} status")
        click.echo("\nPress Enter to stop the service and delete its home.")
        with suppress(KeyboardInterrupt):
            sys.stdin.readline()
