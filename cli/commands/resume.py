import click

from cli.common import existing_home, refuse_employee
from ingress.config.settings import Settings
from ingress.operations import switches
from ingress.platform.translations import OperatorText

_RESUMED = OperatorText("Resumed.")
_NOT_PAUSED = OperatorText("It was not paused.")
_DISABLED = OperatorText("But line_enabled is false in config.toml, so nothing will move.")


@click.command()
def resume() -> None:
    """End a pause. The held messages are answered in order."""
    refuse_employee()
    settings = Settings(existing_home())
    language = settings.language()
    click.echo((_RESUMED if switches.set_paused(settings, False) else _NOT_PAUSED)(language))
    if not settings.latest().config.channel_ingress.line_enabled:
        click.echo(_DISABLED(language), err=True)
