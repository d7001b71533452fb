"""Pausing one account. The pause is a hold in the inbox, so its backlog does not slow the other accounts."""

import time
from collections.abc import Callable
from typing import Any

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.inbox import holds, lookup
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform import instance
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText
from ingress.routing import channels

_POLL_SECONDS = 0.05
_NO_ACCOUNT = OperatorText("config.toml has no account named {name}")
_RESUMED = OperatorText("the pause was lifted while waiting")


def find(inbox: Inbox, settings: Settings, typed: str) -> str:
    """The account's name as config.toml spells it. A paused account is found even after it was removed."""
    names = [*settings.latest().intake.numbers, *(hold.name for hold in holds.in_force(inbox, "account"))]
    alike = [name for name in names if name.casefold() == typed.strip().casefold()]
    if not alike:
        raise Refused(_NO_ACCOUNT(settings.language(), name=typed), "invalid_params")
    return typed if typed in alike else alike[0]


def pause(inbox: Inbox, name: str) -> None:
    with inbox.transaction():
        holds.place(inbox, "account", name, "paused")


def resume(inbox: Inbox, name: str) -> bool:
    """Returns whether it was paused."""
    with inbox.transaction():
        was_paused = holds.get(inbox, "account", name) is not None
        holds.lift(inbox, "account", name)
    return was_paused


def paused(inbox: Inbox) -> list[dict[str, Any]]:
    return [
        {"account": hold.name, "since": hold.since, "waiting_chats": holds.count_held(inbox, hold)}
        for hold in holds.in_force(inbox, "account")
    ]


def wait_until_idle(inbox: Inbox, settings: Settings, name: str, tell: Callable[[int], object]) -> None:
    """Return once none of the paused account's turns is running.

    `tell` is called with the number that are left.
    """
    told = 0
    # Turns end when the service stops, although their rows say `dispatching` until its next start.
    while instance.is_running(inbox.home):
        view = settings.latest()
        running = sum(_may_belong(inbox, view, event, name) for event in lookup.running(inbox))
        if not holds.get(inbox, "account", name):
            raise Refused(_RESUMED(settings.language()), "resumed")
        if not running:
            return
        if running != told:
            tell(told := running)
        time.sleep(_POLL_SECONDS)


def _may_belong(inbox: Inbox, view: View, event: Event, name: str) -> bool:
    try:
        account = channels.account_of(view, inbox, event)
    except Unreadable:
        return True
    return account is None or account.name == name
