"""Parsing config.toml, so that a mistake in it stops no more than it has to."""

from typing import Any, NamedTuple

from ingress.config import environment, schema
from ingress.config.accounts import Intake
from ingress.config.copies import subscriptions
from ingress.config.salvage import salvage
from ingress.config.schema import Table, Unreadable
from ingress.config.service import AccountEntry, Config, LineAccounts
from ingress.line.webhook import table

NAME = "config.toml"


class ConfigFile(NamedTuple):
    intake: Intake
    # If there is a mistake, this is only what could be salvaged.
    config: Config
    # A mistake in one of [[channels.line.accounts]] is not here: it belongs to that account.
    mistake: str | None = None
    # False if a key of [channels] was left out. It may have been the address of LINE's API.
    channels_whole: bool = True
    # A mistake in [[channels.line.copies]] holds up the copies, and no answer.
    copies_mistake: str | None = None


def parse(data: bytes | None, variables: environment.Variables) -> ConfigFile:
    if data is None:
        raise Unreadable(f"{NAME} does not exist: run `duduclaw init`, or set DUDUCLAW_HOME")
    # An editor leaves an empty file if it is stopped between truncating and writing.
    if not (written := schema.parse(NAME, data)):
        raise Unreadable(f"{NAME}: the file is empty")
    written = environment.overlay(written, variables, environment.CONFIG)
    try:
        return ConfigFile(Intake(written), schema.structure(NAME, written, Config))
    except Unreadable:
        return _with_mistakes(written)


def parse_for_edge(data: bytes | None, variables: environment.Variables) -> ConfigFile:
    file = parse(data, variables)
    file.intake.secrets_only = True
    return file


def _with_mistakes(written: Table) -> ConfigFile:
    salvaged, of_accounts = salvage(written, Config), {}
    line = table(table(written, "channels"), "line")
    if isinstance(entries := line.get("accounts"), list):
        for index, entry in enumerate(entries):
            if mistake := _mistake(entry, AccountEntry, f"channels.line.accounts[{index}]"):
                of_accounts[index + 1] = mistake
        del line["accounts"]
    intake = Intake(salvaged, of_accounts)
    # Salvaging drops every copy for a mistake in one, and a copy that is not queued now is lost.
    intake.copies = subscriptions(written)
    copies_mistake = _mistake({"copies": line.pop("copies", [])}, LineAccounts, "channels.line")
    return ConfigFile(
        intake,
        schema.structure(NAME, salvaged, Config),
        _mistake(written, Config),
        len(table(salvaged, "channels")) == len(table(written, "channels")),
        copies_mistake,
    )


def _mistake(written: Any, kind: type, path: str = "") -> str | None:
    try:
        schema.structure(NAME, written, kind, path)
    except Unreadable as error:
        return str(error)
    return None
