"""What `init` asks on a terminal."""

from functools import partial
from typing import Any, get_args

import click

from cli.common import one_of
from cli.init_options import PRICE
from cli.passwords import read_password
from ingress.config.employee import Provider
from ingress.operations import first_run, notify
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import ChatLanguage, Language, OperatorText, operator_language

_QUESTIONS = {
    "language": OperatorText("語言 / Language"),
    "channel_token": OperatorText(
        "LINE channel access token, or the channel ID to have tokens issued (Enter to skip)"
    ),
    "channel_secret": OperatorText("LINE channel secret (Enter to skip)"),
    "plan": OperatorText(
        "Your LINE plan? With a small one, a late answer waits behind a button and costs no Push quota"
    ),
    "provider": OperatorText("What answers? webhook is a LINE bot that you have already"),
    "command": OperatorText("The program to run, with its arguments"),
    "url": OperatorText("Its URL"),
    "model": OperatorText("Model (Enter for the default)"),
    "api_key": OperatorText("API key, or secret://env/NAME (Enter to skip)"),
    "alerts": OperatorText("Where do alerts go? A webhook works even when the Push quota is gone"),
    "notify_url": OperatorText("The URL to post alerts to"),
    "notify_chat_id": OperatorText("Your LINE user id (under Basic settings in the Console)"),
}
_KEEP_PAYLOADS = OperatorText(
    "For how many days are messages kept, so that you can replay them after a bug in your bot? 0 keeps none"
)
_TRANSCRIPTS = OperatorText(
    "May staff read and search conversations in the dashboard? They are kept for 90 days"
)
_VISION = OperatorText("Can this model read photos?")
_PRICES = {
    "input_cents_per_million": OperatorText(
        "Its price in cents for a million input tokens ($0.15 is 15). A budget needs it"
    ),
    "output_cents_per_million": OperatorText("And for a million output tokens"),
}
_EMAIL = OperatorText("The first Admin's e-mail address (Enter to skip)")


def ask_settings(home: Home, given: dict[str, Any]) -> None:
    """Fill in `given`, for the files that the home lacks."""

    ask = partial(_ask, given)
    if not first_run.has_config(home):
        ask("language", *get_args(ChatLanguage))
        ask_channel(given)
        ask("plan", "small", "large")
    if first_run.has_employee(home):
        return
    provider = ask_employee(given)
    if provider == "webhook" and "keep_payload_days" not in given and not first_run.has_config(home):
        question = _KEEP_PAYLOADS(_language(given))
        given["keep_payload_days"] = click.prompt(question, default=0, type=click.IntRange(0, 36500))
    # An existing bot's replies are not recorded, so its transcripts would be one-sided.
    if provider != "webhook" and "transcripts" not in given and not first_run.has_config(home):
        given["transcripts"] = click.confirm(_TRANSCRIPTS(_language(given)))
    if given.keys().isdisjoint(("notify_url", "notify_chat_id")):
        ask("alerts", "log", "webhook", "line")
        if detail := {"webhook": "notify_url", "line": "notify_chat_id"}.get(given.pop("alerts")):
            ask(detail)


def ask_channel(given: dict[str, Any]) -> None:
    """Ask in the order of the LINE Developers Console's tabs: Basic settings, and then Messaging API."""
    _ask(given, "channel_secret", optional=True, secret=True)
    # No token is made of digits alone, so one question serves for both.
    if not given.get("channel_id") and _ask(given, "channel_token", optional=True, secret=True).isdecimal():
        given["channel_id"] = given.pop("channel_token")


def ask_employee(given: dict[str, Any]) -> str:
    """Returns the provider."""
    ask = partial(_ask, given)
    provider: str = ask("provider", *get_args(Provider))
    if provider == "command":
        ask("command")
    if provider in ("openai_compat", "webhook"):
        ask("url")
    if provider in ("openai_compat", "claude"):
        ask("model", optional=True)
        ask("api_key", optional=True, secret=True)
    # Claude always reads photos, and reports its own cost.
    if provider == "openai_compat":
        if "vision" not in given:
            given["vision"] = click.confirm(_VISION(_language(given)), default=False)
        for name, question in _PRICES.items():
            if name not in given:
                given[name] = click.prompt(question(_language(given)), default=0, type=PRICE)
    return provider


def ask_admin(users: Users, email: str | None) -> str | None:
    """Create the first Admin, asking again after a refusal. Returns the address, unless it was skipped."""
    while email := email or click.prompt(_EMAIL(users.language), default="", show_default=False).strip():
        try:
            users.add(email, read_password(users.language, from_stdin=False))
            return email
        except Refused as error:
            if error.code not in ("invalid_email", "invalid_password"):
                raise
            click.echo(error)
            email = None if error.code == "invalid_email" else email
    return None


def _ask(
    given: dict[str, Any], name: str, *choices: str, optional: bool = False, secret: bool = False
) -> Any:
    while name not in given:
        answer = click.prompt(
            _QUESTIONS[name](_language(given)),
            default=choices[0] if choices else "" if optional else None,
            type=one_of(*choices) if choices else str,
            hide_input=secret,
            show_default=bool(choices),
        ).strip()
        if name == "url" and not answer.startswith(("http://", "https://")):
            click.echo("http://... / https://...")
        elif name == "notify_url" and not notify.ADDRESS.match(answer):
            click.echo("https://... / tgram://... / mailtos://...")
        else:
            given[name] = answer
    return given[name]


def _language(given: dict[str, Any]) -> Language:
    return operator_language(given.get("language", "zh-TW"))
