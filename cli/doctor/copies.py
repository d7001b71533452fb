"""Checks of the receivers of copies. Nothing is sent to them: the service's own record is read."""

from collections.abc import Iterator
from contextlib import suppress

from cli.doctor.finding import DATABASE_ERRORS, Finding
from ingress.config.copies import Receiver
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import EVENT_TYPES
from ingress.operations import copies
from ingress.platform.translations import OperatorText

_EDIT = OperatorText("Correct its [[channels.line.copies]] table in config.toml.")
_UNREADABLE = Finding("copies", "problem", OperatorText("Copy {name} cannot be sent: {cause}"), _EDIT)
_NO_ACCOUNT = Finding(
    "copies", "problem", OperatorText("Copy {name} names an account that does not exist: {unknown}"), _EDIT
)
_NO_TYPE = Finding(
    "copies", "warning", OperatorText("Copy {name} names an unknown type of event: {unknown}"), _EDIT
)
_BEHIND = Finding(
    "copies",
    "warning",
    OperatorText("Copy {name} has {backlog} event(s) waiting. Latest error: {error}"),
    OperatorText("Check that its receiver is running. A copy that has waited 24 hours is erased."),
)
_FINE = Finding(
    "copies", "ok", OperatorText("Copy {name}: {delivered} delivered, {missed_expired} missed after 24 hours")
)


def receivers(settings: Settings) -> Iterator[Finding]:
    if not (configured := settings.latest().copies):
        return
    for receiver in configured:
        yield from _mistakes(settings, receiver)
    with suppress(*DATABASE_ERRORS), Inbox(settings.home, read_only=True) as inbox:
        for row in copies.health(inbox, settings):
            yield (_FINE if row["healthy"] else _BEHIND)(**row | {"error": row["error"] or "-"})


def _mistakes(settings: Settings, receiver: Receiver) -> Iterator[Finding]:
    try:
        for value in (receiver.url, receiver.secret, *receiver.headers.values()):
            settings.secret(value)
    except Unreadable as error:
        yield _UNREADABLE(name=receiver.name, cause=error)
    accounts = [account.name for account in settings.latest().accounts.usable]
    for finding, named, known in (
        (_NO_ACCOUNT, receiver.accounts, accounts),
        (_NO_TYPE, receiver.events, EVENT_TYPES),
    ):
        if unknown := [word for word in named if word.strip().lower() not in map(str.lower, known)]:
            yield finding(name=receiver.name, unknown=", ".join(unknown))
