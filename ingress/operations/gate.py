"""The command line cannot tell an operator from an AI employee, so each change needs an Admin's approval."""

import uuid
from typing import Any, NamedTuple

import orjson

from ingress.inbox import approvals as stored
from ingress.inbox.approvals import Approval
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, audit, resolve
from ingress.operations.backup import marker
from ingress.operations.gated_commands import Command, Coverage
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

AUDITED_AS = "channel_ingress_cli_action"
MAX_PENDING = 20
MAX_PENDING_FOR_SUBJECT = 3
MAX_PUSHES_AN_HOUR = 2

_REFUSALS = {
    "approval_denied": OperatorText("an Admin denied this request"),
    "approval_used": OperatorText(
        "another terminal has just used this approval, so nothing was applied again"
    ),
    "too_many_pending": OperatorText(
        "{max_pending} requests are waiting already: decide some in the dashboard first",
        max_pending=MAX_PENDING,
    ),
    "too_many_for_event": OperatorText(
        "{max_pending_for_subject} requests are waiting for this already: decide one in the dashboard first",
        max_pending_for_subject=MAX_PENDING_FOR_SUBJECT,
    ),
    "restore_not_held": OperatorText(
        "this data has just come from a backup: start the service first, which holds its events"
    ),
}


class Waiting(NamedTuple):
    approval_id: str
    events: int


def attempt(
    inbox: Inbox, language: Language, command: Command, started_at: float
) -> Waiting | dict[str, Any]:
    """One run of a command that began at `started_at`. Raises Refused.

    It is one transaction, so that an approval is spent together with what it allows.
    """
    with inbox.transaction():
        run = _Run(inbox, language, command)
        try:
            result: Waiting | dict[str, Any] | Refused = run.go(started_at)
        except Refused as error:
            # Raised after the commit, which keeps the withdrawals that led to it.
            result = error
    for event_type, details in run.trail:
        audit.record(inbox.home, event_type, **details)
    if isinstance(result, Refused):
        raise result
    resolve.erase_closed(inbox)
    return result


def is_undecided(inbox: Inbox, approval_id: str) -> bool:
    with inbox.reading():
        approval = stored.get(inbox, approval_id)
        return bool(approval and approval.status == "pending" and not approvals.lapse(inbox, approval))


class _Run:
    def __init__(self, inbox: Inbox, language: Language, command: Command) -> None:
        self.inbox, self.language, self.command = inbox, language, command
        self.asked = orjson.dumps(command.asked).decode()
        self.trail: list[tuple[str, dict[str, Any]]] = []

    def go(self, started_at: float) -> Waiting | dict[str, Any]:
        inbox = self.inbox
        # Until the service has started, the backup's approvals look unused, although the original may have
        # used them.
        if marker.is_from_backup(inbox.home):
            raise self._refusal("restore_not_held")
        subject = self.command.subject(inbox)
        approvals.sweep(inbox)
        # If the same command was applied or denied in another terminal since this one began, do not ask
        # again.
        for other in stored.touched_since(inbox, subject, started_at):
            ended = not other.open and other.updated_at <= inbox.now
            if ended and other.command == self.asked and other.status in ("applied", "denied"):
                raise self._refusal("approval_used" if other.status == "applied" else "approval_denied")
        same = (
            one for one in stored.still_open(inbox) if (one.subject, one.command) == (subject, self.asked)
        )
        mine = next(same, None)
        if mine and mine.status == "denied":
            stored.end(inbox, mine.id, "denied")
            raise self._refusal("approval_denied")
        if mine and mine.status == "approved":
            result = self.command.apply(inbox, mine, f"command line, approved by {mine.decided_by}")
            stored.end(inbox, mine.id, "applied")
            self._note("applied", mine, approved_by=mine.decided_by, result=result)
            return result
        coverage = None if mine and mine.scope else self.command.coverage(inbox)
        if mine and (coverage is None or coverage.targets == approvals.targets(mine)):
            self._note("still_pending", mine)
            return Waiting(mine.id, approvals.size(mine))
        if mine:
            stored.end(inbox, mine.id, "withdrawn")
        assert coverage
        approval = self._request(subject, coverage)
        return Waiting(approval.id, approvals.size(approval))

    def _request(self, subject: str, coverage: Coverage) -> Approval:
        inbox, now, (targets, scope) = self.inbox, self.inbox.now, coverage
        waiting = [one.subject for one in stored.still_open(inbox) if one.status == "pending"]
        if len(waiting) >= MAX_PENDING:
            raise self._refusal("too_many_pending")
        if waiting.count(subject) >= MAX_PENDING_FOR_SUBJECT:
            raise self._refusal("too_many_for_event")
        lately = stored.touched_since(inbox, subject, now - 3600)
        quiet = (
            sum(one.push != "suppressed" and one.created_at > now - 3600 for one in lately)
            >= MAX_PUSHES_AN_HOUR
        )
        approval = Approval(
            id=str(uuid.uuid4()),
            subject=subject,
            command=self.asked,
            targets=orjson.dumps([target._asdict() for target in targets]).decode(),
            created_at=now,
            expires_at=now + DAY,
            push="suppressed" if quiet else "due",
            status="pending",
            decided_by=None,
            updated_at=now,
            open=True,
            scope=orjson.dumps(scope).decode() if scope else None,
        )
        stored.add(inbox, approval)
        self._note("requested", approval, ingress_ids=[target.id for target in targets], scope=scope)
        if quiet:
            self.trail.append(("channel_ingress_approval_push_suppressed", {"approval_id": approval.id}))
        return approval

    def _note(self, outcome: str, approval: Approval, **more: object) -> None:
        details = {"outcome": outcome, "approval_id": approval.id, **self.command.asked, **more}
        self.trail.append((AUDITED_AS, details))

    def _refusal(self, code: str) -> Refused:
        return Refused(_REFUSALS[code](self.language), code)
