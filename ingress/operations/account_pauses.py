"""Pausing one account. The pause is a hold in the inbox, so its backlog does not slow the other accounts."""

from typing import Any

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.inbox import holds, lookup
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.operations import account_names
from ingress.routing import channels


def find(inbox: Inbox, settings: Settings, typed: str) -> str:
    """The account's name as config.toml spells it. A paused account is found even after it was removed."""
    names = [*settings.latest().intake.numbers, *(hold.name for hold in holds.in_force(inbox, "account"))]
    alike = [name for name in names if name.casefold() == typed.strip().casefold()]
    if not alike:
        raise account_names.unknown(settings.language(), typed)
    return typed if typed in alike else alike[0]


def pause(inbox: Inbox, name: str) -> None:
    with inbox.transaction():
        holds.place(inbox, "account", name, "paused")


def resume(inbox: Inbox, name: str) -> bool:
    """Returns whether it was paused."""
    with inbox.transaction():
        was_paused = is_paused(inbox, name)
        holds.lift(inbox, "account", name)
    return was_paused


def paused(inbox: Inbox) -> list[dict[str, Any]]:
    return [
        {"account": hold.name, "since": hold.since, "waiting_chats": holds.count_held(inbox, hold)}
        for hold in holds.in_force(inbox, "account")
    ]


def is_paused(inbox: Inbox, name: str) -> bool:
    return holds.get(inbox, "account", name) is not None


def turns_running(inbox: Inbox, view: View, name: str) -> int:
    return sum(_may_belong(inbox, view, event, name) for event in lookup.running(inbox))


def _may_belong(inbox: Inbox, view: View, event: Event, name: str) -> bool:
    try:
        account = channels.account_of(view, inbox, event)
    except Unreadable:
        return True
    return account is None or account.name == name
