import click

from cli.common import existing_home, refuse_employee
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import account_pauses, switches
from ingress.platform.translations import OperatorText

_RESUMED = OperatorText("Resumed.")
_NOT_PAUSED = OperatorText("It was not paused.")
_ALL_PAUSED = OperatorText("But the whole service is paused: `duduclaw resume` goes on.")
_STILL_PAUSED = OperatorText("Still paused, until `duduclaw resume --account NAME`: {accounts}")
_DISABLED = OperatorText("But line_enabled is false in config.toml, so nothing will move.")


@click.command()
@click.option("--account", metavar="NAME", help="End the pause of this account.")
def resume(account: str | None) -> None:
    """End a pause. The held messages are answered in order."""
    refuse_employee()
    settings = Settings(existing_home())
    language = settings.language()
    if account is None:
        was_paused = switches.set_paused(settings, False)
    else:
        with Inbox(settings.home) as inbox:
            was_paused = account_pauses.resume(inbox, account_pauses.find(inbox, settings, account))
    click.echo((_RESUMED if was_paused else _NOT_PAUSED)(language))
    with Inbox(settings.home, read_only=True) as inbox:
        if others := [one["account"] for one in account_pauses.paused(inbox)]:
            click.echo(_STILL_PAUSED(language, accounts=", ".join(others)), err=True)
    if settings.latest().config.channel_ingress.line_paused:
        click.echo(_ALL_PAUSED(language), err=True)
    if not settings.latest().config.channel_ingress.line_enabled:
        click.echo(_DISABLED(language), err=True)
