"""What `init` and `account add` share: the flags of a channel and of an employee, and their checks."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import click

from cli.common import one_of
from ingress.config.employee import Provider
from ingress.config.service import Gateway
from ingress.config.settings import Settings
from ingress.operations import bot_status, first_run, notify
from ingress.operations.first_run import Choices
from ingress.platform.translations import Language, OperatorText

Command = Callable[..., None]

PRICE = click.FloatRange(0, 10**9)
WROTE = OperatorText("Wrote {path}")
_SWAPPED = OperatorText(
    "The channel secret and the access token were swapped: the secret is the short one, of 32 characters. "
    "Each is now in its right place."
)
_REPEATS = OperatorText(
    "agent.toml has safe_to_repeat = true: an event that a deploy or a crash cuts off is sent again, marked "
    "isRedelivery, as LINE's own redelivery does. If your bot must never see a webhookEventId twice, set it "
    "to false."
)
_SDK = OperatorText(
    "A bot that replies straight to LINE cannot answer after a minute. "
    "To have late answers delivered too, change one line in your bot:"
)
_SDK_LINES = """
     Python v3:  line_bot_api.line_base_path = "{url}"
     Python v2:  LineBotApi(token, endpoint="{url}")
     Node.js:    LineBotClient.fromChannelAccessToken({{ channelAccessToken, apiBaseURL: "{url}" }})
                 new messagingApi.MessagingApiClient({{ channelAccessToken, baseURL: "{url}" }})
     Go:         messaging_api.NewMessagingApiAPI(token, messaging_api.WithEndpoint("{url}"))
     Bottender:  channels: {{ line: {{ origin: "{url}", sync: true }} }}"""
_PERSONA = OperatorText("Write what your assistant should know in {path}")
_SIMULATE = OperatorText("Chat with it now, without LINE: {command}")
_CHANNEL_ID = re.compile(r"[0-9]+")
_CHANNEL_SECRET = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)
_CHANNEL_TOKEN = re.compile(r"\S{40,}")


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


of_channel = _together(
    click.option("--channel-secret", metavar="SECRET", help="LINE's channel secret."),
    click.option("--channel-token", metavar="SECRET", help="LINE's channel access token."),
    click.option("--channel-id", metavar="ID", help="In place of a token: the service issues its own."),
)
of_employee = _together(
    click.option("--provider", type=one_of(*get_args(Provider)), help="What answers.  [default: echo]"),
    click.option(
        "--forward-to", metavar="URL", help="The webhook of an existing LINE bot, to stand behind this."
    ),
    click.option(
        "--command", metavar="LINE", help="For the command provider: the program and its arguments."
    ),
    click.option("--url", metavar="URL", help="For openai_compat: the server."),
    click.option("--model", help="For a model provider."),
    click.option("--api-key", metavar="SECRET", help="For a model provider."),
    click.option(
        "--vision/--no-vision", default=None, help="For openai_compat: whether the model reads photos."
    ),
    click.option("--input-cents-per-million", type=PRICE, metavar="CENTS", help="The price of input tokens."),
    click.option(
        "--output-cents-per-million", type=PRICE, metavar="CENTS", help="The price of output tokens."
    ),
)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    values = {name: value.strip() if isinstance(value, str) else value for name, value in flags.items()}
    values = {name: value for name, value in values.items() if value is not None}
    if "forward_to" in values:
        if values.setdefault("provider", "webhook") != "webhook" or "url" in values:
            raise click.UsageError("--forward-to takes the place of --provider and --url")
        values["url"] = values.pop("forward_to")
    if "command" in values:
        values.setdefault("provider", "command")
    return values


def check(choices: Choices) -> None:
    needed = {"command": "command", "openai_compat": "url", "webhook": "url"}.get(choices.provider)
    if needed and not getattr(choices, needed):
        raise click.UsageError(f"the {choices.provider} provider needs --{needed}")
    if choices.provider == "echo" and (choices.url or choices.model or choices.api_key):
        raise click.UsageError("--url, --model and --api-key need --provider")
    if choices.channel_id and choices.channel_token:
        raise click.UsageError("give --channel-token or --channel-id, not both")
    if choices.channel_id and not (_CHANNEL_ID.fullmatch(choices.channel_id) or "://" in choices.channel_id):
        raise click.UsageError("--channel-id is the number under Basic settings in the Console")
    if choices.notify_url and choices.notify_chat_id:
        raise click.UsageError("alerts go to one place: give --notify-url or --notify-chat-id")
    if choices.notify_url and not notify.ADDRESS.match(choices.notify_url):
        raise click.UsageError("--notify-url must be an address such as https://, tgram:// or mailto://")
    if choices.port == choices.admin_port != 0:
        raise click.UsageError("--port and --admin-port must differ")


def unswap(settings: Settings, choices: Choices, language: Language) -> None:
    """Put the channel secret and the token right if they were given in each other's place.

    That mistake is easy, because the prompts hide what is pasted, and it would show only as refused webhooks.
    """
    as_secret = first_run.resolved(settings, choices.channel_secret)
    as_token = first_run.resolved(settings, choices.channel_token)
    if _CHANNEL_SECRET.fullmatch(as_token) and _CHANNEL_TOKEN.fullmatch(as_secret):
        choices.channel_secret, choices.channel_token = choices.channel_token, choices.channel_secret
        click.echo(_SWAPPED(language))


def advice_for_a_bot(choices: Choices, gateway: Gateway, language: Language) -> Iterator[str]:
    if choices.provider == "webhook":
        yield _REPEATS(language)
        yield _SDK(language) + _SDK_LINES.format(url=bot_status.proxy_url(gateway))


def invite_to_try(folder: Path, choices: Choices, language: Language, option: str = "") -> None:
    # `simulate` does not call a forwarded bot.
    if choices.provider == "webhook":
        return
    click.echo()
    if (persona := folder / "SOUL.md").exists():
        click.echo(_PERSONA(language, path=persona))
    click.echo(_SIMULATE(language, command=f"duduclaw simulate{option}"))
