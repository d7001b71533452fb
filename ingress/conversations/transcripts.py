"""Reading and searching the record of conversations, for staff."""

from typing import NamedTuple

from ingress.conversations import search_terms
from ingress.conversations.history import COLUMNS, History
from ingress.conversations.message import Message
from ingress.platform import sqlite

_SELECT = f"SELECT id, chat, agent, turn, {COLUMNS} FROM messages"
_INDEX_BATCH = 200
# The newest messages are searched even before the index has them.
_UNINDEXED = "SELECT id FROM messages WHERE NOT searchable ORDER BY id DESC LIMIT"
_SEARCH = f"""
    {_SELECT} WHERE id IN (
        SELECT * FROM (
            SELECT m.id FROM message_terms t CROSS JOIN messages m ON m.id = t.rowid
            WHERE message_terms MATCH ?1 AND t.rowid < ?3 AND instr(lower(m.text), lower(?2))
            ORDER BY t.rowid DESC LIMIT ?4)
        UNION ALL SELECT * FROM ({_UNINDEXED} 5000))
    AND id < ?3 AND instr(lower(text), lower(?2)) ORDER BY id DESC LIMIT ?4
"""


class Stored(NamedTuple):
    id: int
    chat: str
    agent: str
    turn: int
    message: Message


class Transcripts(History):
    def page(self, chat: str, before_id: int, limit: int) -> list[Stored]:
        """Newest first."""
        return self._select(
            f"{_SELECT} WHERE chat = ? AND +id < ? ORDER BY turn DESC, id DESC LIMIT ?",
            chat,
            before_id,
            limit,
        )

    def get(self, message_id: int) -> Stored | None:
        return next(iter(self._select(f"{_SELECT} WHERE id = ?", message_id)), None)

    def search(self, text: str, before_id: int, limit: int) -> list[Stored]:
        """The messages that contain the text, newest first."""
        return self._select(_SEARCH, search_terms.query_for(text), text, before_id, limit)

    def index_more(self, limit: int = _INDEX_BATCH) -> bool:
        """Add a batch to the search index. Returns whether there was anything to add."""
        if not (self._path.exists() and self._db.execute(f"{_UNINDEXED} 1").get):
            return False
        # In rising order, since the index starts a new segment whenever an id is lower than the last.
        batch = f"({_UNINDEXED} ?)"
        with sqlite.immediate(self._db):
            self._db.execute(
                "INSERT INTO message_terms (rowid, terms)"
                f" SELECT id, search_terms(text) FROM messages WHERE id IN {batch} ORDER BY id;"
                f"UPDATE messages SET searchable = 1 WHERE id IN {batch}",
                (limit, limit),
            )
        return True

    def _select(self, query: str, *values: str | int) -> list[Stored]:
        rows = self._db.execute(query, values) if self._path.exists() else ()
        return [Stored._make((*row[:4], Message._make(row[4:]))) for row in rows]
