"""The command line's requests, as an Admin sees and decides them."""

from typing import Any

import orjson

from ingress.config.settings import Settings
from ingress.inbox import approvals, lookup
from ingress.inbox.approvals import Approval, Status
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, audit
from ingress.operations.masking import masked
from ingress.operations.resolve import Target
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText, term

AUDITED_AS = "channel_ingress_approval_decided"
USABLE_SECONDS = 1800
# The filters whose values need no label.
_CODES = ("status", "reason")

_ONE = OperatorText("The command line asks to {action} event {id}")
_MANY = OperatorText("The command line asks to {action} {count} event(s): {which}")
_REPLAY = OperatorText("The command line asks to replay {count} event(s): {which}")
_PAYLOAD = OperatorText("The command line asks to read the message of event {id}")
_FORGET = OperatorText("The command line asks to forget {user}, who has {count} event(s)")
_UNKNOWN = OperatorText("there is no such request")
_NOT_PENDING = OperatorText("that request is no longer pending: it is {status}")
_NOT_REVOCABLE = OperatorText("that request cannot be revoked: it is {status}")
_BAD_DECISION = OperatorText("approve must be true or false")


def pending(inbox: Inbox, language: Language) -> list[dict[str, Any]]:
    """The cards that can still be decided, oldest first."""
    return _open(inbox, language, "pending")


def unspent(inbox: Inbox, language: Language) -> list[dict[str, Any]]:
    """The approvals that a command could still use, oldest first."""
    return _open(inbox, language, "approved")


def _open(inbox: Inbox, language: Language, status: Status) -> list[dict[str, Any]]:
    with inbox.reading():
        return [
            card(approval, language)
            for approval in approvals.still_open(inbox)
            if approval.status == status and not lapse(inbox, approval)
        ]


def decide(
    inbox: Inbox, settings: Settings, admin: str, approval_id: object, approve: object
) -> dict[str, Any]:
    """The caller has checked that `admin` is an Admin. The action itself is applied later, by the command."""
    language = settings.language()
    if not isinstance(approve, bool):
        raise Refused(_BAD_DECISION(language), "invalid_params")
    decision: Status = "approved" if approve else "denied"
    with inbox.transaction():
        approval = find(inbox, language, approval_id)
        if approval.status != "pending":
            raise Refused(_NOT_PENDING(language, status=approval.status), "not_pending")
        approvals.decide(inbox, approval.id, decision, admin, expires_at := inbox.now + USABLE_SECONDS)
    audit.record(inbox.home, AUDITED_AS, approval_id=approval.id, outcome=decision, actor=admin)
    return {"id": approval.id, "status": decision, "expires_at": expires_at}


def revoke(inbox: Inbox, settings: Settings, admin: str, approval_id: object) -> None:
    """Take back an approval that no command has used. The command is then told that it was denied."""
    language = settings.language()
    with inbox.transaction():
        approval = find(inbox, language, approval_id)
        if approval.status != "approved":
            raise Refused(_NOT_REVOCABLE(language, status=approval.status), "not_approved")
        approvals.decide(inbox, approval.id, "denied", admin, approval.expires_at)
    audit.record(inbox.home, AUDITED_AS, approval_id=approval.id, outcome="revoked", actor=admin)


def find(inbox: Inbox, language: Language, approval_id: object) -> Approval:
    """The request, with its present status. Raises Refused."""
    if not (approval := approvals.get(inbox, actions.text(language, "id", approval_id, 100) or "")):
        raise Refused(_UNKNOWN(language), "not_found")
    return approval._replace(status=lapse(inbox, approval) or approval.status)


def card(approval: Approval, language: Language) -> dict[str, Any]:
    command, ids = orjson.loads(approval.command), [target.id for target in targets(approval)]
    scope = orjson.loads(approval.scope) if approval.scope else None
    filters = {name: value for name, value in (command["batch"] or {}).items() if value and name != "limit"}
    which = " / ".join(
        term(language, value) if name in _CODES else f"--{name} {value}" for name, value in filters.items()
    )
    if command["action"] == "show_payload":
        ids = [approval.subject]
        summary = _PAYLOAD(language, id=short(approval.subject))
    elif command["action"] == "forget":
        summary = _FORGET(language, user=command["user"], count=size(approval))
    elif command["action"] == "replay":
        summary = _REPLAY(language, count=size(approval), which=which)
    elif filters:
        summary = _MANY(language, action=command["action"], count=len(ids), which=which)
    else:
        summary = _ONE(language, action=command["action"], id=short(ids[0]))
    times = {"created_at": approval.created_at, "expires_at": approval.expires_at}
    shown: dict[str, Any] = masked(
        {
            "id": approval.id,
            "status": approval.status,
            "summary": summary,
            "decided_by": approval.decided_by,
            **command,
            "ingress_ids": ids,
            "scope": scope,
            **times,
        }
    )
    return shown


def targets(approval: Approval) -> list[Target]:
    return [Target(**target) for target in orjson.loads(approval.targets)]


def size(approval: Approval) -> int:
    """How many events it is for."""
    return int(orjson.loads(approval.scope)["total"]) if approval.scope else len(targets(approval))


def lapse(inbox: Inbox, approval: Approval) -> Status | None:
    """The status with which an open request has ended by itself, or None if it is still valid."""
    if not approval.open:
        return None
    if inbox.now >= approval.expires_at:
        return "denied" if approval.status == "denied" else "expired"
    # An approved batch stays valid, because it skips the events that have changed.
    if approval.status == "denied" or (
        approval.status == "approved" and orjson.loads(approval.command)["batch"]
    ):
        return None
    if all(lookup.revision(inbox, target.id) == target.revision for target in targets(approval)):
        return None
    return "withdrawn" if approval.status == "pending" else "voided"


def lapsed(inbox: Inbox) -> list[tuple[Approval, Status]]:
    return [(one, status) for one in approvals.still_open(inbox) if (status := lapse(inbox, one))]


def sweep(inbox: Inbox) -> None:
    """Store the status of lapsed requests. This may run late, because every reader calls `lapse` itself."""
    for approval, status in lapsed(inbox):
        approvals.end(inbox, approval.id, status)
    # The audit file still has a record of them.
    approvals.forget(inbox, inbox.now - 7 * DAY)
