import click

from cli.common import existing_home, refuse_employee
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import account_pauses, edge_status, switches
from ingress.platform.translations import OperatorText

_PAUSED = OperatorText(
    "Paused: messages are accepted and held, and no turn starts. `duduclaw resume` goes on."
)
_ACCOUNT_PAUSED = OperatorText("Paused {account}: its messages are held until `duduclaw resume --account`.")
_ACCOUNT_IDLE = OperatorText("No turn of {account} is running.")
_STANDBY = OperatorText("Another host serves {accounts}, and goes on answering: pause that host too.")
_WAITING = OperatorText("Waiting for {count} running turn(s)...")
_IDLE = OperatorText("No turn is running.")


@click.command()
@click.option("--wait", is_flag=True, help="Return only once the running turns have ended.")
@click.option("--account", metavar="NAME", help="Pause only this account.")
def pause(wait: bool, account: str | None) -> None:
    """Go on accepting messages, but start no turn."""
    refuse_employee()
    settings = Settings(existing_home())
    language = settings.language()
    if account is None:
        switches.set_paused(settings, True)
    else:
        with Inbox(settings.home) as inbox:
            account = account_pauses.find(inbox, settings, account)
            account_pauses.pause(inbox, account)
    click.echo((_ACCOUNT_PAUSED if account else _PAUSED)(language, account=account))
    if elsewhere := [name for name in edge_status.served_elsewhere(settings) if account in (None, name)]:
        click.echo(_STANDBY(language, accounts=edge_status.listed(elsewhere)))
    if wait:
        switches.wait_until_idle(
            settings, account, lambda count: click.echo(_WAITING(language, count=count), err=True)
        )
        click.echo((_ACCOUNT_IDLE if account else _IDLE)(language, account=account))
