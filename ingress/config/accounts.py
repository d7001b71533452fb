"""The official accounts, and the little of config.toml that accepting a webhook depends on."""

import time
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, get_args

from attrs import field, frozen

from ingress.config.copies import subscriptions
from ingress.config.schema import Table, Unreadable
from ingress.line.webhook import string, table
from ingress.platform.digests import digest
from ingress.platform.translations import ChatLanguage

# Secrets in files are read again one account at a time. Reading those of all accounts is rationed: it is
# done when the last reading is this old, or on demand after a pause that grows with their number.
_RECENT_SECONDS = 30
_PAUSE_PER_ACCOUNT_SECONDS = 0.001

_KEYS = ("name", "channel_token", "channel_secret", "agent_id", "language")
_LANGUAGES = {language.lower(): language for language in get_args(ChatLanguage)}


@frozen
class Account:
    name: str
    token: str = field(repr=False)
    secret: str = field(repr=False)
    agent_id: str
    # What an event keeps of the credentials that verified it.
    credential: str
    language: ChatLanguage | None = None


class Reading(NamedTuple):
    """Every account's credentials, as they were at one moment."""

    usable: tuple[Account, ...]
    # Why some account's credentials could not be had: it may be the one that is looked for.
    trouble: Unreadable | None
    # The number of the first account with each secret, each credential, and each token's digest.
    by_secret: dict[str, int]
    by_credential: dict[str, int]
    by_token: dict[str, int]
    # By time.monotonic.
    began_at: float

    @property
    def secrets(self) -> list[str]:
        return list(self.by_secret)


class Accounts:
    """One look at the accounts. Finding one reads only its own files; `usable` and `trouble` read all."""

    def __init__(self, intake: "Intake", resolve: Callable[[str], str]) -> None:
        self._intake, self._resolve = intake, resolve
        self._read: dict[int, Account | None] = {}

    @property
    def usable(self) -> tuple[Account, ...]:
        return self._current.usable

    @property
    def trouble(self) -> Unreadable | None:
        return self._current.trouble

    @property
    def any_usable(self) -> bool:
        return bool(self._one(next(iter(self.recent().by_secret.values()), None)) or self.usable)

    def with_credential(self, credential: str) -> Account | None:
        likely = self._one(self.recent().by_credential.get(credential))
        if likely and likely.credential == credential:
            return likely
        for account in self.usable:
            if account.credential == credential:
                return account
        if self.trouble:
            raise type(self.trouble)(str(self.trouble))
        return None

    def with_token(self, token: str) -> Account | None:
        # Only digests are compared, so the time taken says nothing about a token.
        wanted = digest(token)
        likely = self._one(self.recent().by_token.get(wanted))
        if likely and digest(likely.token) == wanted:
            return likely
        return self._one(self._current.by_token.get(wanted))

    def with_secret(self, secret: str) -> Account | None:
        """The account that recently had this secret. If its file was replaced, it has another now."""
        return self._one(self.recent().by_secret.get(secret))

    def recent(self) -> Reading:
        return self.read_since(time.monotonic() - _RECENT_SECONDS)

    def read_since(self, moment: float) -> Reading:
        intake = self._intake
        reading = intake.last_reading
        if reading is None or (intake.in_files and reading.began_at < moment):
            reading = intake.last_reading = intake.read_all(self._resolve)
            self._read.clear()
        return reading

    def seconds_until_reread(self, moment: float) -> float:
        """How long to wait before `read_since(moment)`, so that many requests share one reading."""
        began_at = self.recent().began_at
        pause = self._intake.in_files * _PAUSE_PER_ACCOUNT_SECONDS
        return max(0, began_at + pause - time.monotonic()) if began_at < moment else 0

    @cached_property
    def _current(self) -> Reading:
        return self.read_since(time.monotonic())

    def _one(self, number: int | None) -> Account | None:
        if number is not None and number not in self._read:
            try:
                self._read[number] = self._intake.read_one(number, self._resolve)
            except Unreadable:
                self._read[number] = None
        return None if number is None else self._read[number]


class Intake:
    """Read leniently: a mistake elsewhere in the file holds the workers, but refuses no webhook."""

    def __init__(self, config: Table) -> None:
        channels = table(config, "channels")
        first = {key.removeprefix("line_"): value for key, value in channels.items()} | {"name": "default"}
        more = table(channels, "line").get("accounts")
        entries: list[Any] = [first, *(more if isinstance(more, list) else [])]
        self.enabled = table(config, "channel_ingress").get("line_enabled") is not False
        self.default_agent = string(table(config, "general"), "default_agent").strip()
        self.copies = subscriptions(config)
        self._entries = [
            [string(entry, key).strip() for key in _KEYS] for entry in entries if isinstance(entry, dict)
        ]
        # How many accounts keep a credential in a file.
        self.in_files = sum(any("secret://file/" in value for value in entry) for entry in self._entries)
        self.last_reading: Reading | None = None

    def read_one(self, number: int, resolve: Callable[[str], str]) -> Account | None:
        """None for an entry that has no credentials at all."""
        name, token, secret, agent_id, language = self._entries[number]
        token, secret = resolve(token), resolve(secret)
        if bool(token) != bool(secret):
            missing = "channel_secret" if token else "channel_token"
            raise Unreadable(f"config.toml: {'an account has no ' if number else 'no line_'}{missing}")
        if not (token.isascii() and token.isprintable()):
            raise Unreadable("config.toml: a channel token has characters that no token has")
        return _account(name or f"account-{number}", token, secret, agent_id, language) if token else None

    def read_all(self, resolve: Callable[[str], str]) -> Reading:
        began_at, usable, trouble = time.monotonic(), [], None
        by_secret: dict[str, int] = {}
        by_credential: dict[str, int] = {}
        by_token: dict[str, int] = {}
        for number in range(len(self._entries)):
            try:
                if account := self.read_one(number, resolve):
                    usable.append(account)
                    by_secret.setdefault(account.secret, number)
                    by_credential.setdefault(account.credential, number)
                    by_token.setdefault(digest(account.token), number)
            except Unreadable as error:
                trouble = error
        return Reading(tuple(usable), trouble, by_secret, by_credential, by_token, began_at)


@lru_cache(maxsize=4096)
def _account(name: str, token: str, secret: str, agent_id: str, language: str) -> Account:
    return Account(
        name, token, secret, agent_id, digest(secret, token)[:32], _LANGUAGES.get(language.lower())
    )
