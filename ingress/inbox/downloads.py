"""The files that answers have named for download."""

from typing import NamedTuple

from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox

_FILES = """
    SELECT f.id, e.id, f.agent, f.path, f.bytes, f.at, f.sha256
    FROM ingress_files f CROSS JOIN ingress_events e USING (seq)
"""


class Download(NamedTuple):
    id: int
    ingress_id: str
    agent: str
    path: str
    bytes: int
    at: float
    sha256: str | None


def add(inbox: Inbox, event: Event, path: str, size: int, sha256: str | None) -> None:
    inbox.db.execute(
        "INSERT INTO ingress_files (seq, agent, path, bytes, at, sha256) VALUES (?, ?, ?, ?, ?, ?)",
        (event.seq, event.agent, path, size, inbox.now, sha256),
    )


def page(inbox: Inbox, before: int, limit: int) -> list[Download]:
    return _select(inbox, "WHERE f.id < ? ORDER BY f.id DESC LIMIT ?", before, limit)


def of_event(inbox: Inbox, seq: int) -> list[Download]:
    return _select(inbox, "WHERE f.seq = ? ORDER BY f.id", seq)


def get(inbox: Inbox, file_id: int) -> Download | None:
    return next(iter(_select(inbox, "WHERE f.id = ?", file_id)), None)


def is_latest_of_its_name(inbox: Inbox, download: Download) -> bool:
    clauses = "WHERE f.id > ? AND f.agent = ? AND f.path = ? LIMIT 1"
    return not _select(inbox, clauses, download.id, download.agent, download.path)


def _select(inbox: Inbox, clauses: str, *values: int | str) -> list[Download]:
    return list(map(Download._make, inbox.db.execute(f"{_FILES} {clauses}", values)))
