"""The stored text of an event, and of the events merged into it."""

from typing import NamedTuple

import orjson

from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent


class Damaged(Exception):
    """What is stored is no longer what was written."""


class Payload(NamedTuple):
    event: LineEvent
    merged: list[LineEvent]

    @classmethod
    def load(cls, event: bytes, merged: bytes | None, request: bytes | None = None) -> "Payload":
        """Raises Damaged."""
        try:
            parts = [orjson.loads(event), *(orjson.loads(merged) if merged else ())]
            if request:
                orjson.loads(request)
            if all(isinstance(fields["webhookEventId"], str) for fields in parts):
                return cls(LineEvent(parts[0], event, request), list(map(LineEvent, parts[1:])))
        except (orjson.JSONDecodeError, KeyError, TypeError):
            pass
        raise Damaged

    @property
    def parts(self) -> list[LineEvent]:
        return [self.event, *self.merged]

    @property
    def reply_token(self) -> str:
        """The token of the newest message, because it expires last."""
        return (self.merged[-1] if self.merged else self.event).reply_token


def get(inbox: Inbox, seq: int) -> Payload | None:
    """None if the payload is erased or damaged."""
    try:
        query = "SELECT event, merged, request FROM ingress_payload WHERE seq = ?"
        row = inbox.db.execute(query, (seq,)).get
        return Payload.load(*row) if row else None
    except (Damaged, UnicodeDecodeError):
        return None


def drop(inbox: Inbox, seq: int) -> None:
    inbox.db.execute("DELETE FROM ingress_payload WHERE seq = ?", (seq,))


def put(inbox: Inbox, seq: int, payload: Payload) -> None:
    # Each part is dumped alone. An event may be nested as deeply as orjson allows, and an array around it
    # would be one level too many.
    merged = b"[%b]" % b",".join(part.dump() for part in payload.merged) if payload.merged else None
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_payload (seq, event, merged, request) VALUES (?, ?, ?, ?)",
        (seq, payload.event.dump(), merged, payload.event.request),
    )
