"""Setting up a further official account, with an employee of its own."""

import re
from contextlib import suppress
from pathlib import Path

import tomlkit

from ingress.config import schema
from ingress.config.schema import Unreadable
from ingress.config.service import Config
from ingress.config.settings import Settings
from ingress.line.webhook import table
from ingress.operations import first_run
from ingress.operations.first_run import Choices
from ingress.platform.errors import Refused

_NAME = re.compile(r"\w[\w-]{0,62}")


def check_name(settings: Settings, name: str) -> None:
    """The name is the account's, and also the folder of its employee."""
    if not _NAME.fullmatch(name):
        raise Refused("an account's name is up to 63 letters, digits, - and _", "invalid_name")
    view = settings.latest()
    view.config  # noqa: B018 (names what is wrong with a file that cannot be edited)
    if name.casefold() in map(str.casefold, view.intake.numbers):
        raise Refused(f"there is an account named {name} already", "exists")
    folders = (folder.name.casefold() for folder in settings.home.agents.glob("*"))
    if name.casefold() in folders:
        raise Refused(f"there is an employee named {name} already: choose another name", "exists")


def add(settings: Settings, name: str, choices: Choices, language: str) -> list[Path]:
    """Returns the files that were written. Without a `language`, the account has the default one."""
    if not (choices.channel_secret and (choices.channel_token or choices.channel_id)):
        raise Refused("an account needs its channel secret, and its access token or channel ID")
    secret = first_run.resolved(settings, choices.channel_secret)
    if twin := settings.latest().accounts.with_secret(secret):
        raise Refused(f"the account {twin.name} has this channel secret already", "exists")
    entry = {"name": name, "channel_secret": choices.channel_secret, "channel_token": choices.channel_token}
    entry |= {"channel_id": choices.channel_id, "agent_id": name, "language": language}
    files = first_run.draft_employee(settings.home, name, choices, is_main=False)
    # config.toml may be a symbolic link, which must not be replaced by a file.
    path = settings.home.config.resolve()
    try:
        before = path.read_bytes()
    except OSError as error:
        raise Refused(f"config.toml cannot be changed: {error.strerror}") from None
    # The employee comes first, so that a running service never sees an account without one.
    files[path] = _appended(before, {key: value for key, value in entry.items() if value})
    try:
        first_run.write(files)
    except Refused:
        # The command can then be run again under the same name.
        with suppress(OSError):
            for written in files.keys() - {path}:
                written.unlink(missing_ok=True)
            (settings.home.agents / name).rmdir()
        raise
    return list(files)


def _appended(data: bytes, entry: dict[str, str]) -> str:
    """config.toml with one more table at its end, and every earlier byte as it was."""
    addition = f"\n[[channels.line.accounts]]\n{tomlkit.dumps(entry)}"
    addition = addition if data.endswith(b"\n") else f"\n{addition}"
    text = data.decode() + addition.replace("\n", "\r\n" if b"\r\n" in data else "\n")
    earlier = table(table(schema.parse("config.toml", data), "channels"), "line").get("accounts", [])
    with suppress(Unreadable):
        after = schema.parse("config.toml", text.encode())
        schema.structure("config.toml", after, Config)
        if after["channels"]["line"]["accounts"] == [*earlier, entry]:
            return text
    raise Refused("config.toml is laid out in a way that cannot be edited: add the account by hand")
