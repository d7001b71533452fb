"""The credentials that accounts have had, and which channel LINE says each token belongs to."""

from collections.abc import Iterable

from ingress.config.accounts import Account
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.remembering import remembered
from ingress.platform.digests import digest

_CHANNEL = """
    SELECT pair, credential FROM ingress_credentials WHERE credential = ?1
    UNION SELECT pair, credential FROM ingress_credentials
    WHERE destination IN (SELECT destination FROM ingress_credentials WHERE credential = ?1)
"""


def record_first(inbox: Inbox, accounts: Iterable[Account]) -> None:
    """Record the tokens of a new inbox.

    They replace no earlier token, so they are trusted without a check.
    """
    if not inbox.has_row("SELECT 1 FROM ingress_credentials LIMIT 1"):
        for account in accounts:
            record(inbox, account, None)


def record(inbox: Inbox, account: Account, destination: str | None) -> None:
    token = digest(account.token) if account.token else None
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_credentials VALUES (?, ?, ?, ?)",
        (account.pair, account.credential, token, destination),
    )
    inbox.clear_remembered()


def destination_of(inbox: Inbox, account: Account) -> str | None:
    """None for a new token, and "" for one of the first tokens that LINE has not been asked about."""
    return _destination_of_pair(inbox, account.pair)


@remembered
def _destination_of_pair(inbox: Inbox, pair: str) -> str | None:
    query = "SELECT ifnull(destination, '') FROM ingress_credentials WHERE pair = ?"
    destination: str | None = inbox.db.execute(query, (pair,)).get
    return destination


def of_pair(inbox: Inbox, pair: str) -> str | None:
    """The credential of the account that had this secret and token."""
    credential: str | None = inbox.db.execute(
        "SELECT credential FROM ingress_credentials WHERE pair = ?", (pair,)
    ).get
    return credential


def of_token(inbox: Inbox, token: str) -> str | None:
    """The credential of an account that has had this token."""
    query = "SELECT credential FROM ingress_credentials WHERE token = ? ORDER BY destination IS NULL LIMIT 1"
    credential: str | None = inbox.db.execute(query, (digest(token),)).get
    return credential


def of_destination(inbox: Inbox, destination: str) -> set[str]:
    query = "SELECT credential FROM ingress_credentials WHERE destination = ?"
    return set(inbox.column(query, destination))


def of_same_channel(inbox: Inbox, credential: str) -> list[str]:
    """Every credential that an event of this channel may have, starting with the given one."""
    rows = inbox.db.execute(_CHANNEL, (credential,))
    return list(dict.fromkeys([credential, *(value for row in rows for value in row)]))


def has_signed_for(inbox: Inbox, account: Account, destination: str) -> bool:
    """Whether a webhook for this destination was verified with the account's secret."""
    query = "SELECT 1 FROM ingress_signers WHERE account = ? AND credential IN (?, ?)"
    return inbox.has_row(query, destination, account.credential, account.pair)


def last_signed_for(inbox: Inbox, account: Account) -> str | None:
    """The destination of the latest webhook that was verified with the account's secret."""
    # An event that came from the edge without its text has no destination.
    query = """
        SELECT account FROM ingress_signers WHERE credential IN (?, ?) AND account != ''
        ORDER BY seq DESC LIMIT 1
    """
    destination: str | None = inbox.db.execute(query, (account.credential, account.pair)).get
    return destination
