"""The activity feed."""

from typing import Any, NamedTuple

import orjson

from ingress.inbox.store import Inbox


class Entry(NamedTuple):
    id: int
    type: str
    at: float
    metadata: dict[str, Any]


def add(inbox: Inbox, kind: str, **metadata: object) -> None:
    inbox.db.execute(
        "INSERT INTO ingress_activity (type, at, metadata) VALUES (?, ?, ?)",
        (kind, inbox.now, orjson.dumps(metadata).decode()),
    )


def page(inbox: Inbox, kind: str | None, before_id: int, limit: int) -> list[Entry]:
    """Newest first."""
    rows = inbox.db.execute(
        "SELECT * FROM ingress_activity WHERE id < ? AND type = ifnull(?, type) ORDER BY id DESC LIMIT ?",
        (before_id, kind, limit),
    )
    return [Entry(number, name, at, orjson.loads(metadata)) for number, name, at, metadata in rows]
