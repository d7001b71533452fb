"""`unblock_after_seconds`: a chat goes on past an event that needs an operator. It stays parked."""

from ingress.inbox.storage.connection import Inbox

_OVERDUE = """
    SELECT seq FROM ingress_events INDEXED BY events_blocking_parked
    WHERE queued AND (status = 'uncertain' OR status = 'quarantined') AND updated_at <= ? LIMIT 500
"""


def any_overdue(inbox: Inbox, parked_before: float) -> bool:
    return bool(inbox.column(_OVERDUE, parked_before))


def unblock(inbox: Inbox, parked_before: float) -> None:
    """Unblock one batch. The revision is not changed, so that a pending approval stays valid."""
    # A trigger then makes the next event the head of the chat.
    inbox.db.execute(f"UPDATE ingress_events SET queued = 0 WHERE seq IN ({_OVERDUE})", (parked_before,))
    inbox.log("info", "chats_unblocked", count=inbox.db.changes())
    inbox.wake("ordinary")
