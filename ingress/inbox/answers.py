"""Saved answers: written before they are sent, so that sending can be finished without another turn."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import orjson

from ingress.inbox import events, marks
from ingress.inbox.events import Event
from ingress.inbox.payloads import Damaged
from ingress.inbox.storage.connection import Inbox

# "pickup" is a Reply with another event's token.
Route = Literal["reply", "push", "pickup"]
FOR_PICKUP = ("awaiting_pickup", "push_quota_exceeded")
_WAITING = "(reason = 'awaiting_pickup' OR reason = 'push_quota_exceeded')"
# Longer than any run, and than any answer is kept.
_TAINT_SECONDS = 3 * 86400
_WITHDRAWN = b'{"messages":[]}'


class Answer(NamedTuple):
    """The columns are explained in the schema."""

    seq: int
    run_id: str
    content: bytes
    reply_token: str
    verdict: str | None = None
    sent: int = 0
    in_flight: Route | None = None
    tries: int = 0
    lease: int | None = None
    outcome: bytes | None = None

    @classmethod
    def of(
        cls, event: Event, reply_token: str, body: Mapping[str, Any], verdict: str | None = None
    ) -> "Answer":
        """`body` is the request to LINE without its address: `messages`, and any options."""
        return cls(event.seq, event.run_id, orjson.dumps(body), reply_token, verdict)

    @property
    def body(self) -> dict[str, Any]:
        """Raises Damaged."""
        try:
            body: dict[str, Any] = orjson.loads(self.content)
            if isinstance(body["messages"], list):
                return body
        except (orjson.JSONDecodeError, KeyError, TypeError):
            pass
        raise Damaged


def get(inbox: Inbox, seq: int) -> Answer | None:
    row = inbox.db.execute("SELECT * FROM ingress_answers WHERE seq = ?", (seq,)).get
    return Answer._make(row) if row else None


def exists(inbox: Inbox, seq: int) -> bool:
    return inbox.db.execute("SELECT 1 FROM ingress_answers WHERE seq = ?", (seq,)).get is not None


def put(inbox: Inbox, answer: Answer) -> None:
    inbox.db.execute("INSERT OR REPLACE INTO ingress_answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", answer)


def drop(inbox: Inbox, seq: int) -> None:
    inbox.db.execute("DELETE FROM ingress_answers WHERE seq = ?", (seq,))


def withdraw(inbox: Inbox, seq: int) -> None:
    """Erase the text of a running event's answer. The row stays, because it shows that the turn is over."""
    inbox.db.execute("UPDATE ingress_answers SET content = ? WHERE seq = ?", (_WITHDRAWN, seq))


def is_withdrawn(inbox: Inbox, seq: int) -> bool:
    query = "SELECT content = ? FROM ingress_answers WHERE seq = ?"
    return bool(inbox.db.execute(query, (_WITHDRAWN, seq)).get)


def any_ahead(inbox: Inbox, event: Event) -> bool:
    """Whether an earlier event that is still in this chat's line has a saved answer."""
    query = """
        SELECT 1 FROM ingress_events INDEXED BY events_blocking JOIN ingress_answers USING (seq)
        WHERE chat = ? AND blocking AND seq < ? LIMIT 1
    """
    return inbox.db.execute(query, (event.chat, event.seq)).get is not None


def taint(inbox: Inbox, event: Event) -> None:
    """Note that this run's answer, saved or still to come, may quote a message that has been unsent."""
    marks.put(inbox, "tainted", event.run_id, until=inbox.now + _TAINT_SECONDS)


def untaint(inbox: Inbox, event: Event) -> None:
    marks.drop(inbox, "tainted", event.run_id)


def is_tainted(inbox: Inbox, event: Event) -> bool:
    return marks.get(inbox, "tainted", event.run_id) is not None


def hold(inbox: Inbox, event: Event) -> tuple[float, bool]:
    """The reply deadline as it stands now, and whether answers are waiting in the chat. Raises Stale."""
    row: tuple[float, bool] | None = inbox.db.execute(
        f"""
        SELECT deadline, EXISTS (SELECT 1 FROM ingress_events WHERE chat = e.chat AND {_WAITING})
        FROM ingress_events e WHERE {events.FENCE}
        """,
        events.fence(event),
    ).get
    if row is None:
        raise events.Stale
    return row


def waiting(inbox: Inbox, chat: str, limit: int) -> list[Event]:
    """The events whose answers go out on this chat's next reply token, oldest first."""
    clauses = f"JOIN ingress_answers USING (seq) WHERE chat = ? AND {_WAITING} ORDER BY seq LIMIT ?"
    return events.select(inbox, clauses, chat, limit)


def attach(inbox: Inbox, event: Event, answer: Answer) -> None:
    """Keep the answer of a run that outlived its lease, for an operator to resend."""
    now = events.get(inbox, event.seq)
    same_run = now and (now.status, now.run_id, now.attempt) == ("uncertain", event.run_id, event.attempt)
    if same_run and not answer.verdict and get(inbox, event.seq) is None and not is_tainted(inbox, event):
        put(inbox, answer)
