"""The activity feed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from ingress.inbox.storage.connection import Inbox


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
    return _entries(rows)


def add_alert(inbox: Inbox, kind: str, **metadata: object) -> int:
    """Add an entry that is also to be sent to the operator, and return its id."""
    add(inbox, kind, **metadata)
    inbox.db.execute("INSERT INTO ingress_outbox VALUES (?)", (entry_id := inbox.db.last_insert_rowid(),))
    return entry_id


def amend(inbox: Inbox, entry_id: int, **metadata: object) -> None:
    inbox.db.execute(
        "UPDATE ingress_activity SET metadata = json_patch(metadata, ?) WHERE id = ?",
        (orjson.dumps(metadata).decode(), entry_id),
    )


def unsent(inbox: Inbox) -> list[Entry]:
    """The entries that have not been sent to the operator yet, oldest first."""
    return _entries(
        inbox.db.execute(
            "SELECT a.* FROM ingress_outbox CROSS JOIN ingress_activity a USING (id) ORDER BY id"
        )
    )


def mark_sent(inbox: Inbox, entries: list[Entry]) -> None:
    inbox.db.executemany("DELETE FROM ingress_outbox WHERE id = ?", [(entry.id,) for entry in entries])


def _entries(rows: Iterable[Any]) -> list[Entry]:
    return [Entry(number, kind, at, orjson.loads(metadata)) for number, kind, at, metadata in rows]
