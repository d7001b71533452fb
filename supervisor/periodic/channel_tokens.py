"""Asks LINE about new and refused channel tokens, and ends the holds of those that work."""

from functools import partial

from ingress.config.accounts import Account
from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.delivery import token_check
from ingress.inbox import credentials, holds, throttles
from ingress.inbox.holds import Hold
from ingress.inbox.storage.connection import Inbox
from ingress.line.api import Client
from ingress.operations import alerts
from ingress.platform import clock
from ingress.platform.tasks import spawn
from ingress.process import Process
from ingress.routing import channels

_ASK_AGAIN_SECONDS = 2
# For a token that no event is waiting for.
_IDLE_ASK_AGAIN_SECONDS = 300
# The first tokens are in use already, and a service that keeps restarting must not keep calling LINE.
_FIRST_TOKENS_SECONDS = 20
_LIST_SECONDS = 5
_AT_ONCE = 16
# Checking a new token takes a moment, and is reported only if LINE does not answer for this long.
_UNCHECKED_SECONDS = 30
_ALERT_AGAIN_SECONDS = 3600


class TokenWatch:
    def __init__(self) -> None:
        self._first_tokens_at = clock.steady() + _FIRST_TOKENS_SECONDS
        self._listed: tuple[object, float] = (None, 0)
        self._unchecked: list[Account] = []
        # Both by the account's pair, so that a replaced token is asked about at once.
        self._asked_at: dict[str, float] = {}
        self._asking: set[str] = set()

    async def __call__(self, process: Process) -> None:
        in_force = holds.in_force(process.inbox, "token")
        faults = [hold for hold in in_force if _is_fault(hold, process.inbox.now)]
        process.entry["token_rejected"] = bool(faults)
        for hold in faults:
            if not throttles.is_active(process.inbox, alerts.TOKEN_REJECTED, _alert_key(hold)):
                await process.writer.submit(partial(_report, hold=hold))

        view = process.settings.settled()
        if not view.intake.enabled:
            return
        for hold in in_force:
            await self._follow(process, view, hold)
        for account in self._list_unchecked(process.inbox, view):
            self._ask(process, view, account, _IDLE_ASK_AGAIN_SECONDS)

    async def _follow(self, process: Process, view: View, hold: Hold) -> None:
        try:
            account = view.accounts.with_name(hold.name)
        except Unreadable:
            return
        if account and (
            hold.cause == "token_refused" or credentials.destination_of(process.inbox, account) is None
        ):
            self._ask(process, view, account, _ASK_AGAIN_SECONDS)
        elif _is_over(process.inbox, hold, account):
            await process.writer.submit(partial(_lift_if_over, hold=hold, account=account))

    def _list_unchecked(self, inbox: Inbox, view: View) -> list[Account]:
        intake, listed_at = self._listed
        if view.intake is not intake or clock.steady() - listed_at > _LIST_SECONDS:
            self._listed = (view.intake, clock.steady())
            known = {one: credentials.destination_of(inbox, one) for one in view.accounts.recent().usable}
            # During a rotation, the first tokens are needed to tell which accounts are the same channel.
            wanted = None in known.values() or clock.steady() >= self._first_tokens_at
            self._unchecked = [one for one, destination in known.items() if wanted and not destination]
        return self._unchecked

    def _ask(self, process: Process, view: View, account: Account, pause: float) -> None:
        """In a task of its own, so that one slow answer delays no other account."""
        pair = account.pair
        too_soon = clock.steady() - self._asked_at.get(pair, -pause) < pause
        if not (too_soon or pair in self._asking or len(self._asking) >= _AT_ONCE):
            client = view.client(account)
            self._asking.add(pair)
            spawn(self._check(process, client, account))

    async def _check(self, process: Process, client: Client, account: Account) -> None:
        try:
            await token_check.check(process.writer, client, account)
        finally:
            self._asking.discard(account.pair)
            self._asked_at[account.pair] = clock.steady()


def _is_over(inbox: Inbox, hold: Hold, account: Account | None) -> bool:
    destination = holds.first_destination(inbox, hold)
    return not (account and destination and channels.token_fault(inbox, account, destination))


def _lift_if_over(inbox: Inbox, hold: Hold, account: Account | None) -> None:
    if holds.get(inbox, "token", hold.name) == hold and _is_over(inbox, hold, account):
        holds.lift(inbox, "token", hold.name)


def _is_fault(hold: Hold, now: float) -> bool:
    return hold.cause != "token_unchecked" or now - hold.since > _UNCHECKED_SECONDS


def _alert_key(hold: Hold) -> str:
    return f"{hold.cause}:{hold.name}"


def _report(inbox: Inbox, hold: Hold) -> None:
    if throttles.allow(inbox, _ALERT_AGAIN_SECONDS, alerts.TOKEN_REJECTED, _alert_key(hold)):
        alerts.report(inbox, alerts.TOKEN_REJECTED, hold.cause, account=hold.name)
