import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import click

from cli import init_options, init_questions
from cli.common import one_of, refuse_employee
from cli.passwords import password_option, read_password
from ingress.config.schema import Unreadable
from ingress.config.service import Config, local_url
from ingress.config.settings import Settings
from ingress.operations import first_run, notify
from ingress.operations.first_run import Choices
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import ChatLanguage, Language, OperatorText, operator_language

_FOR_CONFIG = {
    "language",
    "timezone",
    "channel_token",
    "channel_id",
    "channel_secret",
    "plan",
    "port",
    "admin_port",
    "keep_payload_days",
    "transcripts",
}

_EXISTS = OperatorText(
    "{what} exists already, and init never overwrites: nothing was changed; edit it instead"
)
_HAS_ADMIN = OperatorText("there is an Admin already: nothing was changed; manage users in the dashboard")
_KEPT = OperatorText("The settings files exist already, and were kept.")
_ADMIN = OperatorText("Created the Admin {email}")
_NEXT = OperatorText("What is left to do:")
_CREDENTIALS = OperatorText("Put line_channel_token and line_channel_secret in {path}.")
_FIX = OperatorText("Before you start the service: {cause}")
_NO_ADMIN = OperatorText(
    "Create an Admin, without whom no blocked chat can be freed: duduclaw user add EMAIL"
)
_NO_ALERTS = OperatorText(
    "Alerts go only to the log and the dashboard. To be told, fill in [proactive] in agent.toml."
)
_RUN = OperatorText(
    "Check with `duduclaw doctor`, then start `duduclaw run` (under systemd, `systemctl start duduclaw`). "
    "The dashboard: {private}"
)
_CONSOLE = OperatorText(
    "Point your TLS proxy at {public}/webhook/line, give its address to the LINE Developers Console, "
    "and turn on Webhook redelivery there."
)


@click.command()
@click.option(
    "--language",
    type=one_of(*get_args(ChatLanguage)),
    help="Of notices and alerts.  [default: zh-TW]",
)
@click.option("--timezone", metavar="ZONE", help="Such as Asia/Taipei.  [default: by language]")
@init_options.of_channel
@click.option(
    "--plan",
    type=one_of("small", "large"),
    help="small: late answers use a button, and no quota.",
)
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Of the public listener.")
@click.option("--admin-port", type=click.IntRange(0, 65535), metavar="PORT", help="Of the private listener.")
@init_options.of_employee
@click.option(
    "--keep-payload-days",
    type=click.IntRange(0, 36500),
    metavar="DAYS",
    help="Keep events for replay.  [default: 0]",
)
@click.option(
    "--transcripts/--no-transcripts", default=None, help="Let staff read conversations.  [default: no]"
)
@click.option("--notify-url", metavar="URL", help="Post alerts to this address.")
@click.option("--notify-chat-id", metavar="ID", help="Push alerts to this LINE user or group.")
@click.option("--admin-email", metavar="EMAIL", help="Create the first Admin.")
@password_option
@click.option("--no-input", is_flag=True, help="Ask nothing, even on a terminal.")
def init(admin_email: str | None, password_stdin: bool, no_input: bool, **flags: Any) -> None:
    """Set up a home. On a terminal it asks for what the flags leave open. It never overwrites.

    Other users can see a command's flags, so give a SECRET as secret://env/NAME or secret://file/PATH.
    """
    refuse_employee()
    home, asking = Home.find(), sys.stdin.isatty() and not (no_input or password_stdin)
    given = init_options.given(flags)
    if (password_stdin and not admin_email) or (admin_email and not (password_stdin or asking)):
        raise click.UsageError("without a terminal, --admin-email and --password-stdin go together")
    language = Settings(home).language()
    _refuse_overwriting(home, language, given)
    if first_run.has_config(home):
        given["language"] = language
        # Customers may read a language that operators do not have, such as Japanese.
        with suppress(Unreadable):
            given["language"] = Settings(home).latest().salvaged_config.general.default_language
    if asking:
        init_questions.ask_settings(home, given)
    choices = Choices(**given)
    language = operator_language(choices.language)
    init_options.check(choices)
    init_options.unswap(Settings(home), choices, language)
    files = first_run.draft(home, choices)
    with Users(home, language) as users:
        if users.has_admin() and admin_email:
            raise Refused(_HAS_ADMIN(language), "exists")
        # The Admin is created before the files are written, so that `init` can be run again after a refused
        # password.
        if asking and not users.has_admin():
            admin_email = init_questions.ask_admin(users, admin_email)
        elif admin_email:
            users.add(admin_email, read_password(users.language, from_stdin=True))
        first_run.write(files)
        said = [init_options.WROTE(language, path=path) for path in files] or [_KEPT(language)]
        click.echo("\n".join(said + ([_ADMIN(language, email=admin_email)] if admin_email else [])))
        click.echo(f"\n{_NEXT(language)}")
        for number, step in enumerate(_steps(Settings(home), choices, users.has_admin()), 1):
            click.echo(f"  {number}. {step}")
    init_options.invite_to_try(home.agents / "assistant", choices, language)


def _refuse_overwriting(home: Home, language: Language, given: dict[str, Any]) -> None:
    if first_run.has_config(home) and given.keys() & _FOR_CONFIG:
        raise Refused(_EXISTS(language, what=home.config), "exists")
    if first_run.has_employee(home) and given.keys() - _FOR_CONFIG:
        raise Refused(_EXISTS(language, what=home.agents), "exists")


def _steps(settings: Settings, choices: Choices, has_admin: bool) -> Iterator[str]:
    language, view, gateway = operator_language(choices.language), settings.latest(), Config().gateway
    try:
        gateway = view.config.gateway
        if trouble := view.accounts.trouble:
            raise trouble
        if not view.accounts.usable:
            yield _CREDENTIALS(language, path=settings.home.config)
    except Unreadable as error:
        yield _FIX(language, cause=error)
    if not has_admin:
        yield _NO_ADMIN(language)
    with suppress(Unreadable):
        if notify.channel(settings) is None:
            yield _NO_ALERTS(language)
    yield _RUN(language, private=local_url(gateway.admin_bind, gateway.admin_port))
    yield _CONSOLE(language, public=local_url(gateway.bind, gateway.port))
    yield from init_options.advice_for_a_bot(choices, gateway, language)
