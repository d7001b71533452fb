"""The official accounts, and the little of config.toml that accepting a webhook depends on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import field, frozen

from ingress.digests import digest
from ingress.line.webhook import string, table
from ingress.policy.schema import Table, Unreadable


@frozen
class Account:
    name: str
    token: str = field(repr=False)
    secret: str = field(repr=False)
    agent_id: str
    # What an event keeps of the credentials that verified it.
    credential: str


class Accounts(NamedTuple):
    usable: tuple[Account, ...]
    # Why some account's credentials could not be had: it may be the one that is looked for.
    trouble: Unreadable | None

    def with_credential(self, credential: str) -> Account | None:
        for account in self.usable:
            if account.credential == credential:
                return account
        if self.trouble:
            raise type(self.trouble)(str(self.trouble))
        return None


class Intake:
    """Read leniently: a mistake elsewhere in the file holds the workers, but refuses no webhook."""

    def __init__(self, config: Table) -> None:
        channels = table(config, "channels")
        first = {key.removeprefix("line_"): value for key, value in channels.items()} | {"name": "default"}
        more = table(channels, "line").get("accounts")
        entries: list[Any] = [first, *(more if isinstance(more, list) else [])]
        self.enabled = table(config, "channel_ingress").get("line_enabled") is not False
        self.default_agent = string(table(config, "general"), "default_agent").strip()
        self._entries = [
            [string(entry, key).strip() for key in ("name", "channel_token", "channel_secret", "agent_id")]
            for entry in entries
            if isinstance(entry, dict)
        ]
        self._in_files = any("secret://file/" in value for entry in self._entries for value in entry)
        self._accounts: Accounts | None = None

    def accounts(self, secret: Callable[[str], str]) -> Accounts:
        if self._accounts is None or self._in_files:
            self._accounts = self._resolve(secret)
        return self._accounts

    def _resolve(self, resolve: Callable[[str], str]) -> Accounts:
        usable, trouble = [], None
        for number, (name, token, secret, agent_id) in enumerate(self._entries):
            try:
                token, secret = resolve(token), resolve(secret)
                if bool(token) != bool(secret):
                    missing = "channel_secret" if token else "channel_token"
                    raise Unreadable(
                        f"config.toml: {'an account has no ' if number else 'no line_'}{missing}"
                    )
                if not (token.isascii() and token.isprintable()):
                    raise Unreadable("config.toml: a channel token has characters that no token has")
                if token:
                    name = name or f"account-{number}"
                    usable.append(Account(name, token, secret, agent_id, digest(secret, token)[:32]))
            except Unreadable as error:
                trouble = error
        return Accounts(tuple(usable), trouble)
