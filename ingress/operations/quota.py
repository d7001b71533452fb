"""How many Push messages each official account has left this month."""

from typing import Any

import orjson

from ingress.inbox import marks
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line.api import Client
from ingress.platform import transport

Reading = dict[str, Any]


def ask(client: Client) -> tuple[int | None, int] | None:
    """The limit, if the plan has one, and how much is used. None if LINE does not say."""
    try:
        plan = client.call("GET", "/v2/bot/message/quota").fields
        used = client.call("GET", "/v2/bot/message/quota/consumption").fields.get("totalUsage")
    except (transport.NotSent, transport.Interrupted):
        return None
    limit = plan.get("value") if plan.get("type") == "limited" else None
    if isinstance(used, int) and (isinstance(limit, int) or plan.get("type") == "none"):
        return limit, used
    return None


def store(inbox: Inbox, account: str, limit: int | None, used: int) -> Reading:
    remaining = None if limit is None else max(0, limit - used)
    reading = {
        "account": account,
        "limit": limit,
        "used": used,
        "remaining": remaining,
        "checked_at": inbox.now,
    }
    # It expires, so that an account that was removed does not stay on show.
    marks.put(inbox, "quota", account, orjson.dumps(reading).decode(), until=inbox.now + DAY)
    return reading


def readings(inbox: Inbox) -> list[Reading]:
    return list(map(orjson.loads, marks.named(inbox, "quota").values()))
