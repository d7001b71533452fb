"""A snapshot: a digest of who gets a message, and with what authority. It is checked before every act."""

import functools
from typing import NamedTuple

from ingress.config.access import AccessDecision
from ingress.config.accounts import Account
from ingress.config.employee import Employee
from ingress.config.settings import View
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import digest
from ingress.routing import pairing
from ingress.routing.router import Router


class Changed(Exception):
    """The settings were read, and they differ. Settings that could not be read raise Unreadable instead."""


class CallLost(Changed):
    """The employee that the sender called is no longer theirs to call. They may still be told so."""

    def __init__(self, account: Account) -> None:
        self.account = account


class Paused(Changed):
    """Nothing has changed, except that the employee takes no messages for now."""


class Grant(NamedTuple):
    view: View
    account: Account
    access: AccessDecision
    employee: Employee
    # True also where no pairing is asked for.
    paired: bool


class Authority:
    """What the settings say about an event now. Raises Changed or Unreadable."""

    def __init__(self, view: View, inbox: Inbox, event: Event) -> None:
        if (account := view.accounts.with_credential(event.credential)) is None:
            raise Changed
        self.view = view
        self.account = account
        self.access = access = view.access.decide(event.sender, event.conversation)
        self.router = Router(view, account, access)
        self.paired = not access.require_pairing or access.admin or pairing.is_paired(inbox, event.sender)

    def snapshot(self, employee: Employee, *, paired: bool) -> str:
        return _digest(
            self.account.credential, employee.authority, self.router.named, self.access[:4], paired
        )


@functools.lru_cache(maxsize=1024)
def _digest(*parts: object) -> str:
    return digest(repr(parts))[:32]


def revalidate(view: View, inbox: Inbox, event: Event) -> Grant:
    now = Authority(view, inbox, event)
    employee = now.router.reachable(event.agent or "") if event.called else now.router.default(event.agent)
    if employee is None:
        raise CallLost(now.account) if event.called and now.access.allowed else Changed
    # Pairing must not void the messages that were waiting for it; losing it does.
    if event.snapshot != now.snapshot(employee, paired=now.paired) and not (
        now.paired and event.snapshot == now.snapshot(employee, paired=False)
    ):
        raise Changed
    if not employee.takes_messages and event.lane == "ordinary":
        raise Paused
    return Grant(view, now.account, now.access, employee, now.paired)
