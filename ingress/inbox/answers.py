"""Saved answers: written before they are sent, so that sending can be finished without another turn."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import orjson

from ingress.inbox import events
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import REASON_BY_CODE, Reason, Status
from ingress.inbox.payloads import Damaged
from ingress.inbox.storage.connection import Inbox
from ingress.line import rich_messages

# "pickup" is a Reply with another event's token.
Route = Literal["reply", "push", "pickup"]
# The index events_for_pickup has the same condition.
_AWAITS_TOKEN = " OR ".join(f"reason = '{reason}'" for reason in Reason if reason.rule.awaits_token)
# This is longer than any run lasts, and longer than any answer is kept.
_UNSENT_RUN_SECONDS = 3 * 86400
_WITHDRAWN = b'{"messages":[]}'


class Answer(NamedTuple):
    """The columns are explained in the schema."""

    seq: int
    run_id: str
    content: bytes
    reply_token: str
    failure_reason: Reason | None = None
    sent: int = 0
    in_flight: Route | None = None
    tries: int = 0
    lease: int | None = None
    outcome: bytes | None = None
    completed_reason: Reason | None = None

    @classmethod
    def of(
        cls, event: Event, reply_token: str, body: Mapping[str, Any], failure_reason: Reason | None = None
    ) -> "Answer":
        """`body` is the request to LINE without its address: `messages`, and any options."""
        return cls(event.seq, event.run_id, orjson.dumps(body), reply_token, failure_reason)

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

    def plainer(self) -> "Answer | None":
        """A plainer form to try after LINE has refused the next messages.

        None if they are plain text already.
        """
        if not (messages := rich_messages.plainer(self.body["messages"], self.sent)):
            return None
        return self._replace(content=orjson.dumps(self.body | {"messages": messages}))


def get(inbox: Inbox, seq: int) -> Answer | None:
    row = inbox.db.execute("SELECT * FROM ingress_answers WHERE seq = ?", (seq,)).get
    if row is None:
        return None
    return with_parsed_reasons(Answer._make(row))


def with_parsed_reasons(stored: Answer) -> Answer:
    return stored._replace(
        failure_reason=REASON_BY_CODE.get(stored.failure_reason),
        completed_reason=REASON_BY_CODE.get(stored.completed_reason),
    )


def exists(inbox: Inbox, seq: int) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_answers WHERE seq = ?", seq)


def put(inbox: Inbox, answer: Answer) -> None:
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", answer
    )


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
    return inbox.has_row(query, event.chat, event.seq)


def note_unsent(inbox: Inbox, event: Event) -> None:
    """Record that this run has seen a message which is now unsent, so its answer may quote that message."""
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_unsent_runs VALUES (?, ?)",
        (event.run_id, inbox.now + _UNSENT_RUN_SECONDS),
    )


def clear_unsent(inbox: Inbox, event: Event) -> None:
    inbox.db.execute("DELETE FROM ingress_unsent_runs WHERE run_id = ?", (event.run_id,))


def may_quote_unsent(inbox: Inbox, event: Event) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_unsent_runs WHERE run_id = ?", event.run_id)


def waiting(inbox: Inbox, chat: str, limit: int) -> list[Event]:
    """The events whose answers go out on this chat's next reply token, oldest first."""
    clauses = f"JOIN ingress_answers USING (seq) WHERE chat = ? AND ({_AWAITS_TOKEN}) ORDER BY seq LIMIT ?"
    return events.select(inbox, clauses, chat, limit)


def undelivered(inbox: Inbox, chat: str) -> list[str]:
    """The ids of this chat's events whose answers did not arrive, and will not go out by themselves."""
    query = f"""
        SELECT id FROM ingress_events INDEXED BY events_undelivered
        WHERE chat = ? AND status = 'undelivered' AND NOT ({_AWAITS_TOKEN})
    """
    return inbox.column(query, chat)


def attach(inbox: Inbox, event: Event, answer: Answer) -> None:
    """Keep the answer of a run that outlived its lease, for an operator to resend."""
    stored = events.get(inbox, event.seq)
    if stored is None or stored.status is not Status.UNCERTAIN:
        return
    same_attempt = (stored.run_id, stored.attempt) == (event.run_id, event.attempt)
    if same_attempt and not (
        answer.failure_reason or exists(inbox, event.seq) or may_quote_unsent(inbox, event)
    ):
        put(inbox, answer)
