import click

from cli.common import existing_home, refuse_employee
from ingress.config.settings import Settings
from ingress.operations import switches
from ingress.platform.translations import OperatorText

_PAUSED = OperatorText(
    "Paused: messages are accepted and held, and no turn starts. `duduclaw resume` goes on."
)
_WAITING = OperatorText("Waiting for {count} running turn(s)...")
_IDLE = OperatorText("No turn is running.")


@click.command()
@click.option("--wait", is_flag=True, help="Return only once the running turns have ended.")
def pause(wait: bool) -> None:
    """Go on accepting messages, but start no turn."""
    refuse_employee()
    settings = Settings(existing_home())
    language = settings.language()
    switches.set_paused(settings, True)
    click.echo(_PAUSED(language))
    if wait:
        switches.wait_until_idle(
            settings, lambda count: click.echo(_WAITING(language, count=count), err=True)
        )
        click.echo(_IDLE(language))
