"""The command line cannot tell an operator from an AI employee, so each change needs an Admin's approval."""

import uuid
from typing import Any, NamedTuple

import orjson

from ingress.config.settings import Settings
from ingress.inbox import approvals as stored
from ingress.inbox.approvals import Approval
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, audit, resolve
from ingress.operations.actions import Order, Rules
from ingress.operations.backup import marker
from ingress.operations.resolve import Filter, Target
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import OperatorText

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
    "nothing_selected": OperatorText("no event matches to which this action applies"),
}


class Waiting(NamedTuple):
    approval_id: str
    events: int


def attempt(
    inbox: Inbox, settings: Settings, order: Order, what: str | Filter, started_at: float
) -> Waiting | dict[str, Any]:
    """One run of a command that began at `started_at`, on an event's id or a batch. Raises Refused.

    It is one transaction, so that an approval is spent together with what it allows.
    """
    with inbox.transaction():
        run = _Run(Rules(inbox, settings), order, what)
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


def audit_refusal(home: Home, error: Refused, agent_id: str | None, action: str, what: str | Filter) -> None:
    """For every refusal of a command, those before `attempt` included."""
    named = {"batch": what._asdict()} if isinstance(what, Filter) else {"ingress_id": resolve.as_id(what)}
    details: dict[str, Any] = {"outcome": "refused", "code": error.code, "action": action, **named}
    audit.record(home, "channel_ingress_cli_action", severity="warning", agent_id=agent_id, **details)


class _Run:
    def __init__(self, rules: Rules, order: Order, what: str | Filter) -> None:
        self.rules, self.inbox, self.order, self.what = rules, rules.inbox, order, what
        batch = what._asdict() if isinstance(what, Filter) else None
        self.asked = {**order._asdict(), "batch": batch}
        self.command = orjson.dumps(self.asked).decode()
        self.trail: list[tuple[str, dict[str, Any]]] = []

    def go(self, started_at: float) -> Waiting | dict[str, Any]:
        inbox, what = self.inbox, self.what
        # Until then the backup's approvals look unspent, though the original may have used them.
        if marker.is_from_backup(inbox.home):
            raise self._refusal("restore_not_held")
        if isinstance(what, Filter):
            stored_event, subject = None, f"{what.status}:{what.reason or ''}"
        else:
            stored_event = resolve.find(inbox, self.rules.language, what)
            subject = stored_event.event.id
        approvals.sweep(inbox)
        # What another terminal has met since this one began is this one's end too, and no cause to ask again.
        for other in stored.touched_since(inbox, subject, started_at):
            ended = not other.open and other.updated_at <= inbox.now
            if ended and other.command == self.command and other.status in ("applied", "denied"):
                raise self._refusal("approval_used" if other.status == "applied" else "approval_denied")
        same = (
            one for one in stored.still_open(inbox) if (one.subject, one.command) == (subject, self.command)
        )
        mine = next(same, None)
        if mine and mine.status == "denied":
            stored.end(inbox, mine.id, "denied")
            raise self._refusal("approval_denied")
        if mine and mine.status == "approved":
            actor = f"command line, approved by {mine.decided_by}"
            result: dict[str, Any]
            if stored_event:
                result = resolve.outcome(
                    self.order, resolve.apply(self.rules, stored_event, self.order, actor)
                )
            else:
                result = resolve.apply_each(self.rules, approvals.targets(mine), self.order, actor)
            stored.end(inbox, mine.id, "applied")
            self._note("applied", mine, approved_by=mine.decided_by, result=result)
            return result
        if stored_event:
            self.rules.check(stored_event, self.order)
        targets = [Target.of(stored_event.event)] if stored_event else self._select()
        if mine and approvals.targets(mine) == targets:
            self._note("still_pending", mine)
            return Waiting(mine.id, len(targets))
        if mine:
            stored.end(inbox, mine.id, "withdrawn")
        return Waiting(self._request(subject, targets).id, len(targets))

    def _select(self) -> list[Target]:
        assert isinstance(self.what, Filter)
        chosen, passed_over = resolve.select(self.rules, self.order, self.what)
        if not chosen:
            raise self._refusal(
                "nothing_selected", *(f"{why} ({count})" for why, count in passed_over.items())
            )
        return [Target.of(stored_event.event) for stored_event in chosen]

    def _request(self, subject: str, targets: list[Target]) -> Approval:
        inbox, now = self.inbox, self.inbox.now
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
            command=self.command,
            targets=orjson.dumps([target._asdict() for target in targets]).decode(),
            created_at=now,
            expires_at=now + DAY,
            push="suppressed" if quiet else "due",
            status="pending",
            decided_by=None,
            updated_at=now,
            open=True,
        )
        stored.add(inbox, approval)
        self._note("requested", approval, ingress_ids=[target.id for target in targets])
        if quiet:
            self.trail.append(("channel_ingress_approval_push_suppressed", {"approval_id": approval.id}))
        return approval

    def _note(self, outcome: str, approval: Approval, **more: object) -> None:
        details = {"outcome": outcome, "approval_id": approval.id, **self.asked, **more}
        self.trail.append(("channel_ingress_cli_action", details))

    def _refusal(self, code: str, *more: str) -> Refused:
        return Refused("\n".join([_REFUSALS[code](self.rules.language), *more]), code)
