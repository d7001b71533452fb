"""Alerts are queued in the transaction that causes them, so none is lost and none is made up."""

from ingress.inbox.states import LATE, Status
from ingress.inbox.store import Inbox


def add(inbox: Inbox, kind: str, reason: str, seq: int | None = None, *, delay: float = 0) -> None:
    """`kind` is the type that the activity feed will show."""
    inbox.db.execute(
        "INSERT INTO ingress_alert_queue (kind, reason, seq, at) VALUES (?, ?, ?, ?)",
        (kind, reason, seq, inbox.now + delay),
    )


def add_parked(inbox: Inbox, seq: int, status: Status, reason: str) -> None:
    kind: str = status
    if reason == "restored_from_backup":
        kind = "restored_held"
    elif status == "failed_before_dispatch":
        kind = "late_reply_failed" if reason in LATE else "turn_refused"
    add(inbox, f"channel_ingress_{kind}", reason, seq)


def withdraw(inbox: Inbox, seq: int, reason: str) -> None:
    inbox.db.execute("DELETE FROM ingress_alert_queue WHERE seq = ? AND reason = ?", (seq, reason))
