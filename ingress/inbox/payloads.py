"""The stored text of an event, and of the events merged into it."""

from typing import NamedTuple

import orjson

from ingress.inbox.store import Inbox
from ingress.line.webhook import LineEvent


class Payload(NamedTuple):
    event: LineEvent
    merged: list[LineEvent]

    @classmethod
    def load(cls, event: bytes, merged: bytes | None) -> "Payload":
        return cls(LineEvent.load(event), list(map(LineEvent, orjson.loads(merged))) if merged else [])

    @property
    def parts(self) -> list[LineEvent]:
        return [self.event, *self.merged]

    @property
    def reply_token(self) -> str:
        """The newest message's, which lasts longest."""
        return (self.merged[-1] if self.merged else self.event).reply_token


def get(inbox: Inbox, seq: int) -> Payload | None:
    row = inbox.db.execute("SELECT event, merged FROM ingress_payload WHERE seq = ?", (seq,)).get
    return Payload.load(*row) if row else None


def put(inbox: Inbox, seq: int, payload: Payload) -> None:
    # One by one: an event may be nested as deeply as orjson can write, with no level left for the array.
    merged = (
        b"[%b]" % b",".join(orjson.dumps(part.fields) for part in payload.merged) if payload.merged else None
    )
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_payload VALUES (?, ?, ?)",
        (seq, orjson.dumps(payload.event.fields), merged),
    )
