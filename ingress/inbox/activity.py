"""The activity feed."""

import orjson

from ingress.inbox.store import Inbox


def add(inbox: Inbox, kind: str, **metadata: object) -> None:
    inbox.db.execute(
        "INSERT INTO ingress_activity (type, at, metadata) VALUES (?, ?, ?)",
        (kind, inbox.now, orjson.dumps(metadata).decode()),
    )
