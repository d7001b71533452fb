import sys
from typing import Any, get_args

import click

from cli import init_options, init_questions
from cli.common import existing_home, one_of, refuse_employee
from ingress.config.settings import Settings
from ingress.operations import new_account
from ingress.operations.first_run import Choices
from ingress.platform.translations import ChatLanguage, OperatorText

_CONSOLE = OperatorText(
    "In the LINE Developers Console, give this channel the same webhook URL as your first one, and turn on "
    "Webhook redelivery. Then check with `duduclaw doctor`."
)


@click.group()
def account() -> None:
    """Further LINE official accounts."""


@account.command()
@click.argument("name")
@init_options.of_channel
@click.option(
    "--language",
    type=one_of(*get_args(ChatLanguage)),
    help="Of this account's notices.  [default: default_language]",
)
@init_options.of_employee
@click.option("--no-input", is_flag=True, help="Ask nothing, even on a terminal.")
def add(name: str, language: str | None, no_input: bool, **flags: Any) -> None:
    """Add the account NAME to config.toml, and make an employee of that name to answer it.

    On a terminal it asks for what the flags leave open. Other users can see a command's flags, so give a
    SECRET as secret://env/NAME or secret://file/PATH.
    """
    refuse_employee()
    settings = Settings(existing_home())
    new_account.check_name(settings, name)
    own_language = settings.language()
    given: dict[str, Any] = init_options.given(flags) | {"language": own_language}
    if sys.stdin.isatty() and not no_input:
        init_questions.ask_channel(given)
        init_questions.ask_employee(given)
    given["language"] = language or settings.latest().config.general.default_language
    choices = Choices(**given)
    init_options.check(choices)
    init_options.unswap(settings, choices, own_language)
    for path in new_account.add(settings, name, choices, language or ""):
        click.echo(init_options.WROTE(own_language, path=path))
    click.echo(f"\n{_CONSOLE(own_language)}")
    for advice in init_options.advice_for_a_bot(choices, settings.latest().config.gateway, own_language):
        click.echo(advice)
    init_options.invite_to_try(settings.home.agents / name, choices, own_language, f" --employee {name}")
