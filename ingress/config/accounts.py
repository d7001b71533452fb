"""The official accounts, and the little of config.toml that accepting a webhook depends on."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, get_args

from attrs import field, frozen

from ingress.config.copies import subscriptions
from ingress.config.schema import Mistake, Table, Unreadable
from ingress.config.watched import Unsettled
from ingress.line.webhook import string, table
from ingress.platform.digests import digest
from ingress.platform.translations import ChatLanguage

# Secrets in files are read again one account at a time. All accounts are read only when the last reading is
# this old, or on demand after a pause that grows with their number.
_RECENT_SECONDS = 30
_PAUSE_PER_ACCOUNT_SECONDS = 0.001

_KEYS = ("name", "channel_token", "channel_id", "channel_secret", "agent_id", "language")
_LANGUAGES = {language.lower(): language for language in get_args(ChatLanguage)}


@frozen
class Account:
    name: str
    token: str = field(repr=False)
    secret: str = field(repr=False)
    agent_id: str
    # A digest of the secret, which is what an event keeps of the account that verified it.
    credential: str
    # A digest of the secret and the token, or of the secret and the channel id.
    pair: str
    # If it is set, the service issues its own tokens. `token` is then only one that a bot may present.
    channel_id: str = ""
    # Why its events have to wait. Its webhooks are accepted all the same.
    mistake: str | None = None
    language: ChatLanguage | None = None


class Reading(NamedTuple):
    """Every account's credentials, as they were at one moment."""

    usable: tuple[Account, ...]
    # Why some account's secret could not be had: it may be the one that is looked for.
    trouble: Unreadable | None
    # One for each account that is not usable, whether or not its webhooks can be verified.
    mistakes: tuple[Unreadable, ...]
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
    """The accounts at one moment. Finding one reads only its own files; `usable` and `trouble` read all."""

    def __init__(self, intake: "Intake", resolve: Callable[[str], str]) -> None:
        self._intake, self._resolve = intake, resolve
        self._read: dict[int, Account | None] = {}

    @property
    def usable(self) -> tuple[Account, ...]:
        return self._current.usable

    @property
    def trouble(self) -> Unreadable | None:
        return next(iter(self.mistakes), None)

    @property
    def mistakes(self) -> tuple[Unreadable, ...]:
        return self._current.mistakes

    @property
    def any_verifiable(self) -> bool:
        return bool(self.recent().by_secret or self._current.by_secret)

    @property
    def any_usable(self) -> bool:
        first = self._one(next(iter(self.recent().by_secret.values()), None))
        return bool((first and not first.mistake) or self.usable)

    def with_credential(self, credential: str) -> Account | None:
        """Raises Unreadable if the account has a mistake, or may be one whose secret cannot be read."""
        account = self._one(self.recent().by_credential.get(credential))
        if not (account and credential in (account.credential, account.pair)):
            account = self._one(self._current.by_credential.get(credential))
            if account is None and (trouble := self._current.trouble):
                raise (
                    Mistake(trouble.subject, str(trouble))
                    if isinstance(trouble, Mistake)
                    else Unsettled(str(trouble))
                )
        if account and account.mistake:
            raise _mistake(account.name, account.mistake)
        return account

    def with_name(self, name: str) -> Account | None:
        """Raises Unreadable."""
        number = self._intake.numbers.get(name)
        account = None if number is None else self._intake.read_one(number, self._resolve)
        if account and account.mistake:
            raise _mistake(name, account.mistake)
        return account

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
    """The settings that intake needs. A mistake elsewhere in the file stops the workers, but no webhook."""

    def __init__(self, config: Table, mistakes: Mapping[int, str] | None = None) -> None:
        """`mistakes` are by the account's number, where 0 is the one in [channels]."""
        self._mistakes = mistakes or {}
        # An edge only verifies signatures, so it neither needs a token nor reads one.
        self.secrets_only = False
        channels = table(config, "channels")
        first = {key.removeprefix("line_"): value for key, value in channels.items()} | {"name": "default"}
        more = table(channels, "line").get("accounts")
        entries: list[Any] = [first, *(more if isinstance(more, list) else [])]
        self.enabled = table(config, "channel_ingress").get("line_enabled") is not False
        self.default_agent = string(table(config, "general"), "default_agent").strip()
        days = table(config, "channel_ingress").get("keep_payload_days")
        self.keep_payloads = type(days) is int and days > 0
        self.copies = subscriptions(config)
        self._entries = [
            [string(entry, key).strip() for key in _KEYS] for entry in entries if isinstance(entry, dict)
        ]
        # Holds and quotas are kept by the account's name, so no two may share one.
        self.numbers: dict[str, int] = {}
        for number, entry in enumerate(self._entries):
            entry[0] = entry[0] or f"account-{number}"
            while entry[0] in self.numbers:
                entry[0] += f"-{number}"
            self.numbers[entry[0]] = number
        # How many accounts keep a credential in a file.
        self.in_files = sum(any("secret://file/" in value for value in entry) for entry in self._entries)
        self.last_reading: Reading | None = None

    def read_one(self, number: int, resolve: Callable[[str], str]) -> Account | None:
        """None for an entry that has no credentials at all. Raises Unreadable if it can verify no webhook."""
        name, token, channel_id, secret, agent_id, language = self._entries[number]
        mistake = self._mistakes.get(number)
        prefix = "" if number else "line_"
        if not (token or channel_id or secret or mistake):
            return None
        if not secret:
            raise _mistake(name, mistake or _lacks(name, f"{prefix}channel_secret"))
        if self.secrets_only:
            return _account(name, "", "", _resolve(name, secret, resolve), agent_id, language, mistake)
        if not (token or channel_id):
            mistake = mistake or _lacks(name, f"{prefix}channel_token")
            if not number:
                # The first account is still being set up, and LINE's Verify must not say that it works.
                raise _mistake(name, mistake)
        secret = _resolve(name, secret, resolve)
        try:
            token, channel_id = _resolve(name, token, resolve), _resolve(name, channel_id, resolve)
            if not (token.isascii() and token.isprintable()):
                raise _mistake(
                    name, f"config.toml: the channel token of {name} has characters that no token has"
                )
        except Mistake as error:
            token, channel_id, mistake = "", "", mistake or str(error)
        return _account(name, token, channel_id, secret, agent_id, language, mistake)

    def read_all(self, resolve: Callable[[str], str]) -> Reading:
        began_at, usable, trouble = time.monotonic(), [], None
        mistakes: list[Unreadable] = []
        by_secret: dict[str, int] = {}
        by_credential: dict[str, int] = {}
        by_token: dict[str, int] = {}
        for number in range(len(self._entries)):
            try:
                account = self.read_one(number, resolve)
            except Unreadable as error:
                mistakes.append(error)
                # A file that has just changed is the likelier cause of an account that is not found.
                trouble = trouble if isinstance(trouble, Unsettled) else error
                continue
            if account is None:
                continue
            if account.mistake:
                mistakes.append(_mistake(account.name, account.mistake))
            else:
                usable.append(account)
            by_secret.setdefault(account.secret, number)
            by_credential.setdefault(account.credential, number)
            by_credential.setdefault(account.pair, number)
            if account.token:
                by_token.setdefault(digest(account.token), number)
        return Reading(tuple(usable), trouble, tuple(mistakes), by_secret, by_credential, by_token, began_at)


def _mistake(account: str, message: str) -> Mistake:
    return Mistake(f"account {account}", message)


def _lacks(account: str, key: str) -> str:
    return f"config.toml: account {account} has no {key}"


def _resolve(account: str, value: str, resolve: Callable[[str], str]) -> str:
    try:
        return resolve(value)
    except Unsettled:
        raise
    except Unreadable as error:
        raise _mistake(account, str(error)) from None


@lru_cache(maxsize=4096)
def _account(
    name: str, token: str, channel_id: str, secret: str, agent_id: str, language: str, mistake: str | None
) -> Account:
    return Account(
        name,
        token,
        secret,
        agent_id,
        credential=digest(secret)[:32],
        pair=digest(secret, channel_id or token)[:32],
        channel_id=channel_id,
        mistake=mistake,
        language=_LANGUAGES.get(language.lower()),
    )
