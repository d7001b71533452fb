"""Which account an event belongs to, and whether that account's token may be used for it."""

from typing import Literal

from ingress.config.accounts import Account
from ingress.config.settings import View
from ingress.inbox import credentials, holds
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

TokenFault = Literal["token_unchecked", "token_refused", "token_of_another_channel"]


def account_of(view: View, inbox: Inbox, event: Event) -> Account | None:
    """The account that has the secret which verified the event, whatever its token. Raises Unreadable."""
    accounts = view.accounts
    if event.credential in accounts.recent().by_credential and (
        account := accounts.with_credential(event.credential)
    ):
        return account
    # An event of schema 1 names the secret and the token together, and the token may have been replaced.
    return accounts.with_credential(credentials.of_pair(inbox, event.credential) or event.credential)


def current_account(view: View, inbox: Inbox, event: Event) -> Account | None:
    """Like `account_of`, but it also finds an account whose secret has been replaced since the event."""
    if account := account_of(view, inbox, event):
        return account
    return next((one for one in view.accounts.usable if same_channel(inbox, one, event.account)), None)


def same_channel(inbox: Inbox, account: Account, destination: str) -> bool:
    """Whether the account is known to be the channel of this `destination`, which is an event's `account`.

    It calls nobody. The running service asks LINE about each new token within a second or two.
    """
    if known := credentials.destination_of(inbox, account):
        return known == destination
    return credentials.has_signed_for(inbox, account, destination)


def token_fault(inbox: Inbox, account: Account, destination: str) -> TokenFault | None:
    """Why the account's token may not be used for this destination now."""
    hold = holds.get(inbox, "token", account.name)
    if hold and hold.cause == "token_refused":
        return "token_refused"
    known = credentials.destination_of(inbox, account)
    if known is None:
        return "token_unchecked"
    return "token_of_another_channel" if known and known != destination else None


def secrets_of(view: View, inbox: Inbox, account: Account, destination: str) -> tuple[str, ...]:
    """The channel's secrets, in the order of config.toml. During a rotation there are two."""
    if not (others := credentials.of_destination(inbox, destination) - {account.credential}):
        return (account.secret,)
    wanted = others | {account.credential}
    listed = [one.secret for one in view.accounts.recent().usable if one.credential in wanted]
    return tuple(dict.fromkeys([*listed, account.secret]))
