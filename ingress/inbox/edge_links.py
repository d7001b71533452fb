"""The inbox's side of the edge: which events it shares with it, and which accounts it serves."""

from collections.abc import Collection, Mapping
from pathlib import Path

import orjson

from ingress.inbox import events, merging, transitions, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import FINISHED, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.home import Home

# The value of `held_for` while an event waits for this host to serve its account.
_HELD = "edge"
# This wait can be long, because linking the event ends it early.
_LINK_WAIT_SECONDS = 600
_NOTE = "INSERT INTO ingress_edge_changes (seq, id)"
_NOTE_ANSWER = f"{_NOTE} SELECT seq, id FROM ingress_events WHERE seq = NEW.seq"
# Triggers also see what the command line does, and they exist only while [edge] is set.
_TRIGGERS = {
    "edge_inserted": ("INSERT ON ingress_events", "INSERT INTO ingress_edge_links (seq) VALUES (NEW.seq)"),
    "edge_moved": (
        "UPDATE OF revision, deadline, queued ON ingress_events",
        # An event that was finished before [edge] was set has no row yet, and may be replayed.
        "INSERT INTO ingress_edge_links (seq) SELECT NEW.seq WHERE NOT EXISTS ("
        f"SELECT 1 FROM ingress_edge_links WHERE seq = NEW.seq); {_NOTE} VALUES (NEW.seq, NEW.id)",
    ),
    "edge_answer_saved": ("INSERT ON ingress_answers", _NOTE_ANSWER),
    "edge_answer_changed": ("UPDATE ON ingress_answers", _NOTE_ANSWER),
    "edge_deleted": (
        "DELETE ON ingress_events",
        f"{_NOTE} SELECT seq, OLD.id FROM ingress_edge_links WHERE seq = OLD.seq AND credential IS NOT NULL;"
        " DELETE FROM ingress_edge_links WHERE seq = OLD.seq",
    ),
}
_UNFINISHED = """
    e.status != 'completed' AND e.status != 'closed' AND (e.merged_into IS NULL OR (
        SELECT status != 'completed' AND status != 'closed' FROM ingress_events WHERE seq = e.merged_into))
"""

# The inboxes of services that started with [edge]. Forked children inherit it, and no later edit changes it.
_enabled: set[Path] = set()


def is_enabled(home: Home) -> bool:
    return bool(_enabled) and home.inbox in _enabled


def was_enabled(inbox: Inbox) -> bool:
    return inbox.has_row("SELECT 1 FROM sqlite_schema WHERE name = 'edge_inserted'")


def prepare(inbox: Inbox, enabled: bool) -> None:
    """Create or drop the edge's triggers. Call this when the service starts, before it forks."""
    (_enabled.add if enabled else _enabled.discard)(inbox.home.inbox)
    if not (enabled or was_enabled(inbox)):
        return
    with inbox.transaction():
        for name, (cause, effect) in _TRIGGERS.items():
            inbox.db.execute(f"DROP TRIGGER IF EXISTS {name}")
            if enabled:
                inbox.db.execute(f"CREATE TRIGGER {name} AFTER {cause} BEGIN {effect}; END")
        if enabled:
            inbox.db.execute(
                f"INSERT OR IGNORE INTO ingress_edge_links (seq) SELECT seq FROM ingress_events e"
                f" WHERE {_UNFINISHED}"
            )
            stop_serving(inbox)
        else:
            inbox.db.execute(
                "UPDATE ingress_events SET held_for = NULL WHERE held_for = ?;"
                "UPDATE ingress_events SET retry_at = NULL WHERE snapshot IS NULL AND status = 'ready';"
                "DELETE FROM ingress_edge_links; DELETE FROM ingress_edge_changes;"
                "DELETE FROM ingress_edge_leases",
                (_HELD,),
            )


# What workers ask.


def delay_snapshot(inbox: Inbox, event: Event) -> bool:
    """An event from the direct webhook waits until the edge has said that no host has had it already."""
    if not is_enabled(inbox.home) or credential_of(inbox, event.seq):
        return False
    transitions.delay(inbox, event, inbox.now + _LINK_WAIT_SECONDS)
    inbox.wake("edge")
    return True


def set_aside(inbox: Inbox, event: Event) -> bool:
    """Keep a ready event from being admitted while this host does not serve its account."""
    if not is_enabled(inbox.home) or _may_admit(inbox, event.seq):
        return False
    updates.move(inbox, event, Status.READY, Reason.EDGE_UNAVAILABLE, held_for=_HELD)
    return True


def was_dropped(inbox: Inbox, event: Event) -> bool:
    """Whether another host has taken over the event of a running turn."""
    return is_enabled(inbox.home) and events.get(inbox, event.seq) is None


def arrived_at(inbox: Inbox, event: Event) -> float:
    """When the event became this host's. It may have waited at the edge for a long time before that."""
    if not is_enabled(inbox.home):
        return event.received_at
    query = "SELECT linked_at FROM ingress_edge_links WHERE seq = ?"
    return float(inbox.db.execute(query, (event.seq,)).get or event.received_at)


def _may_admit(inbox: Inbox, seq: int) -> bool:
    query = """
        SELECT credential IS NOT NULL AND waiting IS NOT 1
        FROM ingress_edge_links LEFT JOIN ingress_edge_leases USING (credential) WHERE seq = ?
    """
    return bool(inbox.db.execute(query, (seq,)).get)


# Links.


def credential_of(inbox: Inbox, seq: int) -> str | None:
    """None unless the event is linked."""
    found: str | None = inbox.db.execute(
        "SELECT credential FROM ingress_edge_links WHERE seq = ?", (seq,)
    ).get
    return found


def unlinked(inbox: Inbox, limit: int, *, except_credentials: Collection[str]) -> list[Event]:
    oldest = """
        SELECT seq FROM ingress_edge_links l CROSS JOIN ingress_events USING (seq)
        WHERE l.credential IS NULL AND ingress_events.credential NOT IN (SELECT value FROM json_each(?))
        ORDER BY seq LIMIT ?
    """
    left_out = orjson.dumps(list(except_credentials)).decode()
    return events.select(inbox, f"WHERE seq IN ({oldest}) ORDER BY seq", left_out, limit)


def link(inbox: Inbox, event: Event, credential: str) -> None:
    """The event's record goes to the edge next, which tells the edge that this host has it."""
    inbox.db.execute(
        f"INSERT OR REPLACE INTO ingress_edge_links VALUES (?, ?, ?); {_NOTE} VALUES (?, ?)",
        (event.seq, credential, inbox.now, event.seq, event.id),
    )
    if event.held_for == _HELD:
        inbox.db.execute("UPDATE ingress_events SET held_for = NULL WHERE seq = ?", (event.seq,))
    if event.retry_at and not event.snapshot:
        _end_snapshot_delay(inbox, event.chat)


def unlink_all(inbox: Inbox, credential: str) -> None:
    """The edge has lost this account's events, so they are sent to it again."""
    inbox.db.executemany(
        "UPDATE ingress_edge_links SET credential = NULL WHERE seq = ?",
        [(event.seq,) for event in _unfinished(inbox, credential)],
    )


def drop(inbox: Inbox, event: Event) -> None:
    """Delete this inbox's copy of an event that is another host's, without telling the edge."""
    for one in (event, *merging.merged_into(inbox, event.seq)):
        inbox.db.execute(
            # The change of status makes a trigger choose the chat's next head.
            "UPDATE ingress_events SET status = 'closed', lease = NULL WHERE seq = ?;"
            "DELETE FROM ingress_events WHERE seq = ?",
            (one.seq, one.seq),
        )
        # The edge would take a change of a deleted event to mean that the event is finished.
        inbox.db.execute("DELETE FROM ingress_edge_changes WHERE seq = ?", (one.seq,))
    if event.retry_at and not event.snapshot:
        _end_snapshot_delay(inbox, event.chat)
    inbox.wake(event.lane)


def drop_all(inbox: Inbox, credential: str) -> int:
    """Drop what another host has taken over. Returns how many events that was."""
    found = _unfinished(inbox, credential)
    for event in found:
        drop(inbox, event)
    return len(found)


def is_overtaken(inbox: Inbox, event: Event) -> bool:
    """Whether a linked event stands behind this one in its chat's line."""
    query = """
        SELECT 1 FROM ingress_events INDEXED BY events_blocking JOIN ingress_edge_links l USING (seq)
        WHERE chat = ? AND blocking AND seq > ? AND l.credential IS NOT NULL LIMIT 1
    """
    return inbox.has_row(query, event.chat, event.seq)


def is_finished(inbox: Inbox, event: Event) -> bool:
    leader = events.get(inbox, event.merged_into) if event.merged_into else event
    return event.status in FINISHED or leader is None or leader.status in FINISHED


def _unfinished(inbox: Inbox, credential: str) -> list[Event]:
    clauses = f"""
        INDEXED BY events_status CROSS JOIN ingress_edge_links l USING (seq)
        WHERE {_UNFINISHED} AND l.credential = ?
    """
    return events.select(inbox, clauses, credential)


def _end_snapshot_delay(inbox: Inbox, chat: str) -> None:
    inbox.db.execute(
        "UPDATE ingress_events INDEXED BY events_blocking SET retry_at = NULL"
        " WHERE chat = ? AND blocking AND snapshot IS NULL AND retry_at IS NOT NULL",
        (chat,),
    )
    inbox.wake("snapshots")


# Changes.


def changes(inbox: Inbox, after: int, limit: int) -> list[tuple[int, int, str]]:
    """The number of each change, and the seq and id of its event."""
    query = "SELECT * FROM ingress_edge_changes WHERE number > ? ORDER BY number LIMIT ?"
    return list(inbox.db.execute(query, (after, limit)))


def any_change(inbox: Inbox, after: int) -> bool:
    query = "SELECT 1 FROM ingress_edge_changes WHERE number > ? LIMIT 1"
    return inbox.has_row(query, after)


def forget_changes(inbox: Inbox, up_to: int) -> None:
    inbox.db.execute("DELETE FROM ingress_edge_changes WHERE number <= ?", (up_to,))


# Leases.


def epochs(inbox: Inbox) -> dict[str, int]:
    return dict(iter(inbox.db.execute("SELECT credential, epoch FROM ingress_edge_leases")))


def stands_by(inbox: Inbox, credential: str) -> bool:
    """Whether this host has the account, and does not hold its lease."""
    return inbox.has_row("SELECT 1 FROM ingress_edge_leases WHERE credential = ? AND epoch = 0", credential)


def set_epochs(inbox: Inbox, new: Mapping[str, int]) -> None:
    """For all configured accounts. An event of any other is admitted, so that it is quarantined visibly."""
    inbox.db.execute("DELETE FROM ingress_edge_leases")
    inbox.db.executemany("INSERT INTO ingress_edge_leases VALUES (?, ?, 1)", new.items())


def forget_epochs(inbox: Inbox) -> None:
    """Call this for an inbox from a backup, because its epochs are older than the edge's."""
    inbox.db.execute("UPDATE ingress_edge_leases SET epoch = 0")


def serve(inbox: Inbox, credentials: Collection[str]) -> None:
    inbox.db.execute(
        "UPDATE ingress_edge_leases SET waiting = credential NOT IN (SELECT value FROM json_each(?));"
        "UPDATE ingress_events SET held_for = NULL WHERE held_for = ? AND NOT EXISTS ("
        "   SELECT 1 FROM ingress_edge_links l JOIN ingress_edge_leases USING (credential)"
        "   WHERE l.seq = ingress_events.seq AND waiting)",
        (orjson.dumps(list(credentials)).decode(), _HELD),
    )
    inbox.wake("ordinary")
    inbox.wake("decision")


def stop_serving(inbox: Inbox) -> None:
    inbox.db.execute("UPDATE ingress_edge_leases SET waiting = 1")
