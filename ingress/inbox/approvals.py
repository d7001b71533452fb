"""The command line's requests for an Admin's approval."""

from typing import Any, Literal, NamedTuple

from ingress.inbox.storage.connection import Inbox

Status = Literal["pending", "approved", "denied", "applied", "withdrawn", "voided", "expired"]


class Approval(NamedTuple):
    """The columns are explained in the schema."""

    id: str
    subject: str
    command: str
    targets: str
    created_at: float
    expires_at: float
    push: Literal["due", "taken", "suppressed"]
    status: Status
    decided_by: str | None
    updated_at: float
    open: bool
    scope: str | None = None


def add(inbox: Inbox, approval: Approval) -> None:
    inbox.db.execute("INSERT INTO ingress_approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", approval)


def get(inbox: Inbox, approval_id: str) -> Approval | None:
    return next(iter(_select(inbox, "id = ?", approval_id)), None)


def still_open(inbox: Inbox) -> list[Approval]:
    return _select(inbox, "open ORDER BY created_at")


def touched_since(inbox: Inbox, subject: str, since: float) -> list[Approval]:
    return _select(inbox, "subject = ? AND updated_at >= ?", subject, since)


def decide(inbox: Inbox, approval_id: str, status: Status, admin: str, expires_at: float) -> None:
    inbox.db.execute(
        "UPDATE ingress_approvals SET (status, decided_by, expires_at, updated_at) = (?, ?, ?, ?)"
        " WHERE id = ?",
        (status, admin, expires_at, inbox.now, approval_id),
    )


def end(inbox: Inbox, approval_id: str, status: Status) -> None:
    inbox.db.execute(
        "UPDATE ingress_approvals SET status = ?, open = 0, updated_at = ? WHERE id = ?",
        (status, inbox.now, approval_id),
    )


def void_unspent(inbox: Inbox) -> None:
    """End all open requests after a restore, because the original machine may have used any of them."""
    for approval in still_open(inbox):
        end(inbox, approval.id, "voided")


def pushes_due(inbox: Inbox) -> list[Approval]:
    return _select(inbox, "open AND status = 'pending' AND push = 'due' ORDER BY created_at")


def mark_pushed(inbox: Inbox, approval_id: str) -> None:
    inbox.db.execute("UPDATE ingress_approvals SET push = 'taken' WHERE id = ?", (approval_id,))


def forget(inbox: Inbox, before: float) -> None:
    inbox.db.execute("DELETE FROM ingress_approvals WHERE NOT open AND updated_at < ?", (before,))


def _select(inbox: Inbox, clauses: str, *values: Any) -> list[Approval]:
    return list(
        map(Approval._make, inbox.db.execute(f"SELECT * FROM ingress_approvals WHERE {clauses}", values))
    )
