"""The `since`, `until` and `account` that narrow a list, a batch or a replay."""

import re
from contextlib import suppress
from datetime import datetime

from ingress.config.accounts import Account
from ingress.config.settings import Settings
from ingress.inbox import credentials
from ingress.inbox.lookup import Period
from ingress.inbox.storage.connection import Inbox
from ingress.operations import account_names, actions
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

# A smaller number is a mistake, such as a count of minutes, and not a time in seconds since the epoch.
EARLIEST = 1_000_000_000
# An empty destination would match the events that came from the edge without their text.
_MATCHES_NOTHING = "none"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

_BAD_TIME = OperatorText("{name} must be a time such as 2026-03-01T09:30, or an age such as 10m, 1h or 3d")
_BACKWARDS = OperatorText("since must be earlier than until")


def period(inbox: Inbox, settings: Settings, since: object, until: object, account_name: object) -> Period:
    """Check the operator's input, and build the period from it. None leaves a filter out."""
    found = Period()
    if since is not None:
        found = found._replace(since=moment(inbox, settings, "since", since))
    if until is not None:
        found = found._replace(until=moment(inbox, settings, "until", until))
    if found.since >= found.until:
        raise Refused(_BACKWARDS(settings.language()), "invalid_params")
    if account_name is not None:
        found = found._replace(destination=_destination(inbox, account(settings, account_name)))
    return found


def moment(inbox: Inbox, settings: Settings, name: str, value: object) -> float:
    # The RPC gives times as seconds since the epoch, so it takes them too.
    if isinstance(value, int | float) and EARLIEST <= value < Period().until:
        return value
    if isinstance(value, str):
        if age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", value.strip().lower()):
            return inbox.now - float(age[1]) * _UNITS[age[2]]
        with suppress(ValueError, OverflowError, OSError):
            typed = datetime.fromisoformat(value.strip().upper())
            return typed.replace(tzinfo=typed.tzinfo or settings.latest().config.general.zone).timestamp()
    raise Refused(_BAD_TIME(settings.language(), name=name), "invalid_params")


def account(settings: Settings, typed: object) -> Account:
    language, accounts = settings.language(), settings.latest().accounts
    name = actions.text(language, "account", typed, 200) or ""
    for one in accounts.usable:
        if one.name.casefold() == name.casefold():
            return one
    raise accounts.trouble or account_names.unknown(language, name)


def _destination(inbox: Inbox, account: Account) -> str:
    """Events name their channel by its destination, which stays the same when credentials are replaced."""
    # If LINE has not been asked yet, the account's events tell.
    known = credentials.destination_of(inbox, account) or credentials.last_signed_for(inbox, account)
    return known or _MATCHES_NOTHING
