"""Stored snapshots. Nearly all events have one of a few, so an event keeps only the digest of its own."""

from collections.abc import Mapping

import orjson

from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.remembering import remembered
from ingress.platform.digests import digest

# The names of settings, and their values when the snapshot was taken.
Snapshot = Mapping[str, object]


def store(inbox: Inbox, snapshot: Snapshot) -> str:
    """Returns its digest."""
    return _store(inbox, orjson.dumps(snapshot, option=orjson.OPT_SORT_KEYS).decode())


@remembered
def _store(inbox: Inbox, settings: str) -> str:
    key = digest(settings)[:32]
    inbox.db.execute("INSERT OR IGNORE INTO ingress_snapshots VALUES (?, ?)", (key, settings))
    if inbox.db.changes():
        inbox.clear_remembered()
    return key


@remembered
def load(inbox: Inbox, key: str | None) -> Snapshot | None:
    settings = inbox.db.execute("SELECT settings FROM ingress_snapshots WHERE digest = ?", (key,)).get
    return orjson.loads(settings) if settings else None


def values_of(inbox: Inbox, name: str) -> set[str]:
    """Every text value that this setting has had in a snapshot."""
    rows = inbox.db.execute("SELECT DISTINCT settings ->> ? FROM ingress_snapshots", (name,))
    return {value for (value,) in rows if isinstance(value, str)}
