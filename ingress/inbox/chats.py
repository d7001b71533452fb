"""The list of chats, newest first. It is updated in batches, so that it never slows a webhook down."""

from typing import NamedTuple

from ingress.inbox.events import COLUMNS, WIDTH, Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import mask

_BATCH = 1000
_SELECT = (
    f"SELECT {COLUMNS}, masked, name FROM ingress_chats c CROSS JOIN ingress_events e ON e.seq = last_seq"
)
_UPSERT = """
    INSERT INTO ingress_chats (last_seq, chat, masked) VALUES (?, ?, ?)
    ON CONFLICT (chat) DO UPDATE SET last_seq = max(last_seq, excluded.last_seq)
"""
# The range of events to add. It ends before the first event that has no employee yet but soon will.
_RANGE = """
    SELECT seq, ifnull(
        (SELECT min(seq) - 1 FROM ingress_events INDEXED BY events_without_snapshot
            WHERE snapshot IS NULL AND status = 'ready' AND held_for IS NULL AND retry_at IS NULL),
        (SELECT ifnull(max(seq), 0) FROM ingress_events))
    FROM ingress_chats_progress
"""


class Chat(NamedTuple):
    latest: Event
    masked: str
    name: str | None


def is_behind(inbox: Inbox) -> bool:
    done, last = inbox.db.execute(_RANGE).get
    return bool(done < last)


def catch_up(inbox: Inbox) -> None:
    """Update the list from one batch of new events."""
    done, last = inbox.db.execute(_RANGE).get
    first = inbox.db.execute("SELECT min(seq) FROM ingress_events WHERE seq > ?", (done,)).get or last
    last = max(done, min(last, first + _BATCH))
    query = """
        SELECT max(seq), chat, conversation FROM ingress_events
        WHERE seq > ? AND seq <= ? AND agent IS NOT NULL AND conversation != '' GROUP BY +chat
    """
    found = inbox.db.execute(query, (done, last))
    inbox.db.executemany(_UPSERT, [(seq, chat, mask(conversation)) for seq, chat, conversation in found])
    inbox.db.execute("UPDATE ingress_chats_progress SET seq = ?", (last,))


def add(inbox: Inbox, event: Event) -> None:
    """List the event's chat at once."""
    inbox.db.execute(_UPSERT, (event.seq, event.chat, mask(event.conversation)))


def get(inbox: Inbox, chat: str) -> Chat | None:
    return next(iter(_select(inbox, "WHERE c.chat = ?", chat)), None)


def named(inbox: Inbox, digest: str) -> list[Chat]:
    """By the chat's id or by its # digest. One person who writes to two accounts has two chats."""
    return _select(inbox, "WHERE c.chat = ? OR masked = ?", digest, "#" + digest.removeprefix("#"))


def page(inbox: Inbox, before_seq: int, limit: int) -> list[Chat]:
    return _select(inbox, "WHERE last_seq < ? ORDER BY last_seq DESC LIMIT ?", before_seq, limit)


def with_name_like(inbox: Inbox, text: str, limit: int) -> list[Chat]:
    matching = "SELECT last_seq FROM ingress_chats WHERE instr(lower(name), lower(?)) ORDER BY 1 DESC LIMIT ?"
    return _select(inbox, f"WHERE last_seq IN ({matching}) ORDER BY last_seq DESC", text, limit)


def without_name(inbox: Inbox, among_newest: int, limit: int) -> list[Chat]:
    """Chats whose display name has not been fetched: those with staff, or else some of the newest."""
    with_staff = _select(inbox, "WHERE c.chat IN (SELECT chat FROM ingress_handovers) AND name IS NULL")
    newest = "SELECT last_seq FROM ingress_chats ORDER BY 1 DESC LIMIT ?"
    found = with_staff or _select(inbox, f"WHERE last_seq IN ({newest}) AND name IS NULL", among_newest)
    return found[:limit]


def set_name(inbox: Inbox, chat: str, name: str | None) -> None:
    inbox.db.execute("UPDATE ingress_chats SET name = ? WHERE chat = ?", (name, chat))


def _select(inbox: Inbox, clauses: str, *values: str | int) -> list[Chat]:
    return [Chat(Event.of(row), *row[WIDTH:]) for row in inbox.db.execute(f"{_SELECT} {clauses}", values)]
