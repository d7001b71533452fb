"""The record of each replay, and the list of the events that the running one has yet to finish.

The list is on disk, and is written and read a little at a time, so memory does not grow with its length.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import orjson

from ingress.inbox import events
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, Status
from ingress.inbox.storage.connection import Inbox

# A merged message is replayed with the event that it was merged into.
REPLAYABLE = (Status.COMPLETED, *PARKED)

_PAGE = 1000
_IN_SCOPE = f"""
    FROM ingress_kept CROSS JOIN ingress_events e USING (seq)
    WHERE seq BETWEEN :first_seq AND :last_seq AND updated_at <= :asked_at
        AND +status IN ({", ".join(f"'{status}'" for status in REPLAYABLE)})
        AND received_at >= :since AND received_at < :until AND account = ifnull(:destination, account)
        AND status = ifnull(:status, status) AND (:reason IS NULL OR +reason = :reason)
"""


class Scope(NamedTuple):
    """Which events. An event that arrives or changes after `asked_at` is never one of them."""

    since: float
    until: float
    destination: str | None
    status: str | None
    reason: str | None
    asked_at: float
    first_seq: int = 0
    last_seq: int = 1 << 62
    total: int = 0
    # The name of the destination's account, for display.
    account_name: str | None = None


class Replay(NamedTuple):
    """The columns are explained in the schema."""

    id: str
    scope: Scope
    actor: str
    note: str
    status: Literal["running", "finished", "cancelled"]
    created_at: float
    finished_at: float | None
    listed_seq: int
    results: Counter[str]


def bounded(inbox: Inbox, scope: Scope) -> Scope:
    """The scope with its bounds and its total, from the events that match now."""
    query = f"SELECT ifnull(min(seq), 1), ifnull(max(seq), 0), count(*) {_IN_SCOPE}"
    first_seq, last_seq, total = inbox.db.execute(query, scope._asdict()).get
    return scope._replace(first_seq=first_seq, last_seq=last_seq, total=total)


def in_scope(inbox: Inbox, scope: Scope) -> Iterator[Event]:
    """Oldest first. No read stays open for long, since that would keep the WAL from being emptied."""
    for first_seq in range(scope.first_seq, scope.last_seq + 1, _PAGE):
        rows = inbox.db.execute(f"SELECT {events.COLUMNS} {_IN_SCOPE} ORDER BY seq", _page(scope, first_seq))
        yield from list(map(Event.of, rows))


def add(inbox: Inbox, scope: Scope, actor: str, note: str) -> Replay:
    replay_id = str(uuid.uuid4())
    replay = Replay(replay_id, scope, actor, note, "running", inbox.now, None, scope.first_seq - 1, Counter())
    save(inbox, replay)
    return replay


def save(inbox: Inbox, replay: Replay) -> None:
    as_json = {"scope": replay.scope._asdict(), "results": dict(replay.results)}
    inbox.db.execute(
        f"INSERT OR REPLACE INTO ingress_replays VALUES (:{', :'.join(Replay._fields)})",
        replay._asdict() | {name: orjson.dumps(value).decode() for name, value in as_json.items()},
    )


def running(inbox: Inbox) -> Replay | None:
    return next(iter(_select(inbox, "WHERE status = 'running'")), None)


def latest(inbox: Inbox, limit: int) -> list[Replay]:
    return _select(inbox, "ORDER BY created_at DESC LIMIT ?", limit)


def end(inbox: Inbox, replay: Replay, status: Literal["finished", "cancelled"]) -> Replay:
    """Stop the replay. Events that it has already put back in line stay there."""
    inbox.db.execute("DELETE FROM ingress_replay_items")
    save(inbox, ended := replay._replace(status=status, finished_at=inbox.now))
    return ended


def list_more(inbox: Inbox, replay: Replay) -> Replay:
    """Add the next page of the scope to the list."""
    if replay.listed_seq >= replay.scope.last_seq:
        return replay
    page = _page(replay.scope, replay.listed_seq + 1)
    inbox.db.execute(f"INSERT INTO ingress_replay_items (chat, seq) SELECT chat, seq {_IN_SCOPE}", page)
    return replay._replace(listed_seq=page["last_seq"])


def any_listed(inbox: Inbox) -> bool:
    return inbox.has_row("SELECT 1 FROM ingress_replay_items LIMIT 1")


def next_chat(inbox: Inbox, after_chat: str) -> tuple[str, int, bool] | None:
    """The next chat on the list, the seq of its first event, and whether that event has been started."""
    query = "SELECT chat, seq, started FROM ingress_replay_items WHERE chat > ? ORDER BY chat, seq LIMIT 1"
    found: tuple[str, int, bool] | None = inbox.db.execute(query, (after_chat,)).get
    return found


def started(inbox: Inbox) -> list[tuple[str, int]]:
    return list(inbox.db.execute("SELECT chat, seq FROM ingress_replay_items WHERE started"))


def mark_started(inbox: Inbox, chat: str, seq: int) -> None:
    inbox.db.execute("UPDATE ingress_replay_items SET started = 1 WHERE chat = ? AND seq = ?", (chat, seq))


def remove(inbox: Inbox, chat: str, seq: int) -> None:
    inbox.db.execute("DELETE FROM ingress_replay_items WHERE chat = ? AND seq = ?", (chat, seq))


def _page(scope: Scope, first_seq: int) -> dict[str, Any]:
    return scope._asdict() | {"first_seq": first_seq, "last_seq": min(scope.last_seq, first_seq + _PAGE - 1)}


def _select(inbox: Inbox, clauses: str, *values: Any) -> list[Replay]:
    return [
        Replay._make((row[0], Scope(**orjson.loads(row[1])), *row[2:-1], Counter(orjson.loads(row[-1]))))
        for row in inbox.db.execute(f"SELECT * FROM ingress_replays {clauses}", values)
    ]
