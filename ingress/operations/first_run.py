"""The files of a new home, made from the commented ones in starter/."""

import os
import shlex
from pathlib import Path
from string import Template

import attrs

from ingress.config import schema
from ingress.config.employee import AgentFile
from ingress.config.schema import Unreadable
from ingress.config.service import Config, Gateway
from ingress.config.settings import Settings
from ingress.platform.errors import Refused
from ingress.platform.home import Home, write_private
from ingress.platform.translations import ChatLanguage, OperatorText, operator_language

_STARTER = Path(__file__).with_name("starter")
# A chat waits this long for a turn that hangs.
_TIMEOUT_SECONDS = {"webhook": 60, "openai_compat": 120}
# The other runtimes may show a card, and the user has ten minutes to answer it.
_TIMEOUT_WITH_CARDS_SECONDS = 900
# A rented server is usually set to UTC, so the language is the better guess.
_TIMEZONES = {"zh-TW": "Asia/Taipei", "ja": "Asia/Tokyo", "th": "Asia/Bangkok"}
_KEYWORDS = {"zh-TW": "真人客服", "en": "talk to a person", "ja": "オペレーター", "th": "ติดต่อเจ้าหน้าที่"}
_MODELS = ("openai_compat", "claude")
_NAME = OperatorText("Assistant")


@attrs.define
class Choices:
    language: ChatLanguage = "zh-TW"
    channel_token: str = ""
    channel_id: str = ""
    channel_secret: str = ""
    plan: str = "large"
    timezone: str = ""
    port: int = Gateway().port
    admin_port: int = Gateway().admin_port
    provider: str = "echo"
    command: str = ""
    url: str = ""
    api_key: str = ""
    model: str = ""
    vision: bool = False
    input_cents_per_million: float = 0
    output_cents_per_million: float = 0
    keep_payload_days: int = 0
    transcripts: bool = False
    notify_url: str = ""
    notify_chat_id: str = ""


def has_config(home: Home) -> bool:
    return os.path.lexists(home.config)


def has_employee(home: Home) -> bool:
    return any(home.agents.glob("*/agent.toml"))


def draft(home: Home, choices: Choices) -> dict[Path, str]:
    """The files that the home lacks, checked as the service will check them."""
    values, files = _values(choices), dict[Path, str]()
    if not has_employee(home):
        files |= draft_employee(home, "assistant", choices, is_main=True)
    else:
        # Messages then go to the existing main employee.
        values["default_agent"] = ""
    if not has_config(home):
        files[home.access] = Template((_STARTER / "access.toml").read_text("utf-8")).substitute(
            mention_only=str(choices.provider in _MODELS).lower()
        )
        files[home.config] = _render("config.toml", values, Config)
    return {path: text for path, text in files.items() if not os.path.lexists(path)}


def draft_employee(home: Home, name: str, choices: Choices, *, is_main: bool) -> dict[Path, str]:
    values, folder = _values(choices) | {"name": name, "role": "main" if is_main else ""}, home.agents / name
    if not is_main:
        values |= {"display_name": name, "trigger": f"@{name}"}
    files = {folder / "agent.toml": _render("agent.toml", values, AgentFile)}
    if choices.provider in _MODELS:
        persona = _STARTER / f"SOUL.{operator_language(choices.language)}.md"
        files[folder / "SOUL.md"] = persona.read_text("utf-8")
    return files


def resolved(settings: Settings, secret: str) -> str:
    """Empty if it cannot be read from here: it may name a variable that only the service has."""
    try:
        return settings.secret(secret)
    except Unreadable:
        return ""


def write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_private(path, text.encode())
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}") from None


def _values(choices: Choices) -> dict[str, object]:
    try:
        command = shlex.split(choices.command)
    except ValueError as error:
        raise Refused(f"the command cannot be read: {error}") from None
    name = _NAME(operator_language(choices.language))
    return attrs.asdict(choices) | {
        "default_agent": "assistant",
        "late_reply": "button" if choices.plan == "small" else "push",
        # Such a turn only waits on a socket. 8 x 128 turns of 5 s answer 5,000 people within a reply token.
        "slots": 128 if choices.provider in ("openai_compat", "webhook") else 1,
        "display_name": name,
        "timezone": choices.timezone or _TIMEZONES.get(choices.language, ""),
        "gather_seconds": 2 if choices.provider in _MODELS else 0,
        "trigger": f"@{name}",
        "keywords": [_KEYWORDS[choices.language]],
        "command": command,
        "timeout_seconds": _TIMEOUT_SECONDS.get(choices.provider, _TIMEOUT_WITH_CARDS_SECONDS),
        "safe_to_repeat": choices.provider in ("openai_compat", "webhook"),
        "notify_channel": "webhook" if choices.notify_url else "line" if choices.notify_chat_id else "",
    }


def _render(name: str, values: dict[str, object], kind: type) -> str:
    # Imported here, because the supervisor imports this file and seldom needs to write settings.
    import tomlkit

    written = {key: tomlkit.item(value).as_string() for key, value in values.items()}
    written["unless_model"] = "" if values["provider"] in _MODELS else "# "
    written["unless_channel_id"] = "" if values["channel_id"] else "# "
    text = Template((_STARTER / name).read_text("utf-8")).substitute(written)
    schema.structure(name, schema.parse(name, text.encode(errors="surrogateescape")), kind)
    return text
