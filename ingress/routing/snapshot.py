"""A snapshot says who gets a message and with what authority. It is checked before every turn and answer."""

from typing import NamedTuple

from ingress.config.access import AccessDecision
from ingress.config.accounts import Account
from ingress.config.employee import Employee
from ingress.config.messages import Wording
from ingress.config.schema import Mistake
from ingress.config.settings import View
from ingress.inbox import handovers, pairings, snapshots
from ingress.inbox.events import Event
from ingress.inbox.snapshots import Snapshot
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import FROM_STAFF
from ingress.routing import channels, schema1_snapshot, validation
from ingress.routing.router import Router

# The names in a snapshot are stored, and are shown to the operator when their values change.
ROUTE = "route"
CREDENTIALS = "channel_credentials"
_PAIRED = "access.require_pairing"
_MENTION_ONLY = "access.mention_only"


class Changed(Exception):
    """The settings were read, and they differ. Settings that could not be read raise Unreadable instead."""

    def __init__(self, *names: str) -> None:
        self.detail = f"changed: {', '.join(names)}" if names else None


class CallLost(Changed):
    """The sender may no longer call the employee that they called. They may still be told so."""

    def __init__(self, account: Account) -> None:
        super().__init__(ROUTE)
        self.account = account


class Paused(Changed):
    """Nothing has changed, except that the employee takes no messages for now."""


class Grant(NamedTuple):
    """The settings under which an event may run or be answered."""

    view: View
    account: Account
    access: AccessDecision
    employee: Employee
    # True also where no pairing is asked for.
    paired: bool

    @property
    def wording(self) -> Wording:
        return self.view.wording(self.account, self.employee)


class Authority:
    """What the settings say about an event now. Raises Changed or Unreadable."""

    def __init__(self, view: View, inbox: Inbox, event: Event) -> None:
        if (account := channels.account_of(view, inbox, event)) is None:
            raise Changed(CREDENTIALS)
        self.view = view
        self.account = account
        self.access = access = view.access.decide(event.sender, event.conversation)
        self.router = Router(view, account, access)
        self.paired = not access.require_pairing or access.admin or pairings.is_paired(inbox, event.sender)

    def snapshot(self, employee: Employee, *, is_chatter: bool) -> Snapshot:
        """Only the settings that affect this event, so that no other edit can quarantine it."""
        values = self.values(employee)
        if not self.paired:
            # Messages that were waiting when the sender paired must still match their snapshots.
            del values[_PAIRED]
        if not is_chatter:
            del values[_MENTION_ONLY]
        return values

    def values(self, employee: Employee) -> dict[str, object]:
        """Today's value of everything that a snapshot may hold."""
        return {
            ROUTE: employee.id,
            **employee.authority,
            "access.allowed": self.access.allowed,
            "access.admin_users": self.access.admin,
            _PAIRED: self.paired,
            _MENTION_ONLY: self.access.mention_only,
        }


def no_employee(now: Authority, inbox: Inbox, event: Event) -> Changed | Mistake:
    """The error for a route without its employee: Changed if it was removed, Mistake if it never existed."""
    had_events = snapshots.values_of(inbox, ROUTE) | ({event.agent} if event.agent else set())
    if named := next(filter(None, now.router.named), ""):
        was_there = named.casefold() in map(str.casefold, had_events)
        return Changed(ROUTE) if was_there else validation.missing_employee(named)
    if event.agent or not had_events <= set(now.view.roster.ids):
        return Changed(ROUTE)
    return validation.no_main_employee()


def revalidate(view: View, inbox: Inbox, event: Event) -> Grant:
    """Compare the event's snapshot with today's settings. Raises Changed or Unreadable."""
    now = Authority(view, inbox, event)
    employee = now.router.reachable(event.agent or "") if event.called else now.router.default(event.agent)
    if employee is None:
        if event.called:
            raise CallLost(now.account) if now.access.allowed else Changed(ROUTE)
        raise no_employee(now, inbox, event)
    if snapshot := snapshots.load(inbox, event.snapshot):
        values = now.values(employee)
        if changed := [name for name, value in snapshot.items() if values.get(name) != value]:
            # A different employee differs in many settings, so only the route is reported.
            raise Changed(ROUTE) if ROUTE in changed else Changed(*changed)
    elif not schema1_snapshot.matches(event, employee, now.router, now.access, paired=now.paired):
        raise Changed
    if not employee.takes_messages and event.lane == "ordinary" and not _is_for_staff(inbox, event):
        raise Paused("agent.status")
    return Grant(view, now.account, now.access, employee, now.paired)


def _is_for_staff(inbox: Inbox, event: Event) -> bool:
    return event.kind == FROM_STAFF or handovers.get(inbox, event.chat) is not None
