"""What `init` asks on a terminal."""

from typing import Any, get_args

import click

from cli.commands.user import read_password
from ingress.config.employee import Provider
from ingress.operations import first_run
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import Language, Phrase

_QUESTIONS = {
    "language": Phrase("語言 / Language", "語言 / Language"),
    "channel_token": Phrase(
        "LINE channel access token（Enter 略過）", "LINE channel access token (Enter to skip)"
    ),
    "channel_secret": Phrase("LINE channel secret（Enter 略過）", "LINE channel secret (Enter to skip)"),
    "plan": Phrase(
        "你的 LINE 方案？small 是免費或輕用量：逾期的回覆改用按鈕領取，不花 Push 額度",
        "Your LINE plan? With a small one, a late answer waits behind a button and costs no Push quota",
    ),
    "provider": Phrase(
        "由誰回覆？webhook 是你現有的 LINE bot", "What answers? webhook is a LINE bot that you have already"
    ),
    "command": Phrase("要執行的程式與參數", "The program to run, with its arguments"),
    "url": Phrase("它的網址", "Its URL"),
    "model": Phrase("模型名稱（Enter 用預設）", "Model (Enter for the default)"),
    "api_key": Phrase(
        "API key，或 secret://env/NAME（Enter 略過）", "API key, or secret://env/NAME (Enter to skip)"
    ),
    "alerts": Phrase(
        "告警送到哪裡？webhook 在 Push 額度用完時仍送得到",
        "Where do alerts go? A webhook works even when the Push quota is gone",
    ),
    "notify_url": Phrase("接收告警的網址", "The URL to post alerts to"),
    "notify_chat_id": Phrase(
        "你的 LINE user ID（見 Console 的 Basic settings）",
        "Your LINE user id (under Basic settings in the Console)",
    ),
}
_EMAIL = Phrase("第一位管理者的電子郵件（Enter 略過）", "The first Admin's e-mail address (Enter to skip)")


def ask_settings(home: Home, given: dict[str, Any]) -> None:
    """Fill in `given`, for the files that the home lacks."""

    def ask(name: str, *choices: str, optional: bool = False, secret: bool = False) -> Any:
        while name not in given:
            answer = click.prompt(
                _QUESTIONS[name](given.get("language", "zh-TW")),
                default=choices[0] if choices else "" if optional else None,
                type=click.Choice(choices, case_sensitive=False) if choices else str,
                hide_input=secret,
                show_default=bool(choices),
            ).strip()
            if name.endswith("url") and not answer.startswith(("http://", "https://", "secret://")):
                click.echo("http://... / https://...")
            else:
                given[name] = answer
        return given[name]

    if not first_run.has_config(home):
        ask("language", *get_args(Language))
        ask("channel_token", optional=True, secret=True)
        ask("channel_secret", optional=True, secret=True)
        ask("plan", "small", "large")
    if first_run.has_employee(home):
        return
    provider = ask("provider", *get_args(Provider))
    if provider == "command":
        ask("command")
    if provider in ("openai_compat", "webhook"):
        ask("url")
    if provider in ("openai_compat", "claude"):
        ask("model", optional=True)
        ask("api_key", optional=True, secret=True)
    if given.keys().isdisjoint(("notify_url", "notify_chat_id")):
        ask("alerts", "log", "webhook", "line")
        if detail := {"webhook": "notify_url", "line": "notify_chat_id"}.get(given.pop("alerts")):
            ask(detail)


def ask_admin(users: Users, email: str | None) -> str | None:
    """Create the first Admin, asking again after a refusal. Returns the address, unless it was skipped."""
    while email := email or click.prompt(_EMAIL(users.language), default="", show_default=False).strip():
        try:
            users.add(email, read_password(False))
            return email
        except Refused as error:
            if error.code not in ("invalid_email", "invalid_password"):
                raise
            click.echo(error)
            email = None if error.code == "invalid_email" else email
    return None
