"""What LINE last said of each account's Push quota."""

from typing import TypedDict

from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox


class Reading(TypedDict):
    account: str
    # None if the plan has no limit.
    limit: int | None
    used: int
    remaining: int | None
    checked_at: float


def store(inbox: Inbox, account: str, limit: int | None, used: int) -> Reading:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_quotas VALUES (?, ?, ?, ?)", (account, limit, used, inbox.now)
    )
    return _reading(account, limit, used, inbox.now)


def readings(inbox: Inbox) -> list[Reading]:
    """Only the readings of the last day, so that a removed account disappears."""
    query = "SELECT account, monthly_limit, used, checked_at FROM ingress_quotas WHERE checked_at > ?"
    return [_reading(*row) for row in inbox.db.execute(query, (inbox.now - DAY,))]


def _reading(account: str, limit: int | None, used: int, checked_at: float) -> Reading:
    remaining = None if limit is None else max(0, limit - used)
    return Reading(account=account, limit=limit, used=used, remaining=remaining, checked_at=checked_at)
