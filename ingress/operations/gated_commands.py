"""The commands that need an Admin's approval: what each asks for, and what it does once approved."""

from typing import Any, NamedTuple, Protocol

import orjson

from ingress.config.settings import Settings
from ingress.inbox.approvals import Approval
from ingress.inbox.replays import Scope
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, payload_view, replay, resolve
from ingress.operations.actions import Order, Rules
from ingress.operations.resolve import Filter, Target
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_NOTHING_SELECTED = OperatorText("no event matches to which this action applies")


class Coverage(NamedTuple):
    """What an approval covers: these events in their present state, or a `scope` that was fixed by the
    request.
    """

    targets: list[Target]
    # It has the number of events under "total".
    scope: dict[str, Any] | None = None


class Command(Protocol):
    """The gate calls these methods inside its transaction. Each may raise Refused before it writes."""

    @property
    def asked(self) -> dict[str, Any]:
        """The command as JSON. Only the very same one can use the approval."""

    def subject(self, inbox: Inbox) -> str:
        """The key by which requests and notifications are counted for their limits."""

    def coverage(self, inbox: Inbox) -> Coverage: ...

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        """The result is audited, so it must not quote a message."""


class ResolveOne(NamedTuple):
    settings: Settings
    order: Order
    id_or_prefix: str

    @property
    def asked(self) -> dict[str, Any]:
        return {**self.order._asdict(), "batch": None}

    def subject(self, inbox: Inbox) -> str:
        return resolve.find(inbox, self.settings.language(), self.id_or_prefix).event.id

    def coverage(self, inbox: Inbox) -> Coverage:
        rules = Rules(inbox, self.settings)
        rules.check(stored := resolve.find(inbox, rules.language, self.id_or_prefix), self.order)
        return Coverage([Target.of(stored.event)])

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        rules = Rules(inbox, self.settings)
        stored = resolve.find(inbox, rules.language, self.id_or_prefix)
        return resolve.outcome(self.order, resolve.apply(rules, stored, self.order, actor))


class ResolveBatch(NamedTuple):
    settings: Settings
    order: Order
    wanted: Filter

    @property
    def asked(self) -> dict[str, Any]:
        return {**self.order._asdict(), "batch": self.wanted.as_typed()}

    def subject(self, inbox: Inbox) -> str:
        return f"{self.wanted.status}:{self.wanted.reason or ''}"

    def coverage(self, inbox: Inbox) -> Coverage:
        rules = Rules(inbox, self.settings)
        chosen, passed_over = resolve.select(rules, self.order, self.wanted)
        if not chosen:
            causes = (f"{why} ({count})" for why, count in passed_over.items())
            raise Refused("\n".join([_NOTHING_SELECTED(rules.language), *causes]), "nothing_selected")
        return Coverage([Target.of(stored.event) for stored in chosen])

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        return resolve.apply_each(Rules(inbox, self.settings), approvals.targets(approval), self.order, actor)


class StartReplay(NamedTuple):
    settings: Settings
    note: str
    wanted: replay.Wanted
    # What matches now. It is used only for a new request: an approved one has its own.
    scope: Scope

    @property
    def asked(self) -> dict[str, Any]:
        return _asked("replay", self.note, self.wanted._asdict()) | {"confirm_duplicate_risk": True}

    def subject(self, inbox: Inbox) -> str:
        return "replay"

    def coverage(self, inbox: Inbox) -> Coverage:
        replay.check_can_start(inbox, self.settings.language(), self.scope)
        return Coverage([], self.scope._asdict())

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        scope = Scope(**orjson.loads(approval.scope or ""))
        return replay.start(inbox, self.settings.language(), scope, actor, self.note)


class ShowPayload(NamedTuple):
    settings: Settings
    note: str
    id_or_prefix: str

    @property
    def asked(self) -> dict[str, Any]:
        return _asked("show_payload", self.note, None)

    def subject(self, inbox: Inbox) -> str:
        return payload_view.find(inbox, self.settings, self.id_or_prefix)[0].id

    def coverage(self, inbox: Inbox) -> Coverage:
        # A change of the event's state does not void this approval, since the text stays the same.
        return Coverage([], {"total": 1})

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        return {"ingress_id": approval.subject, "actor": actor}


class Forget(NamedTuple):
    """The approval only allows it. The erasure takes several transactions, so the caller does it next."""

    # The person's # digest.
    user: str
    note: str
    # How many events they have. Counting reads the whole inbox, so it is done before the gate's write.
    events: int

    @property
    def asked(self) -> dict[str, Any]:
        return _asked("forget", self.note, None) | {"user": self.user}

    def subject(self, inbox: Inbox) -> str:
        return self.user

    def coverage(self, inbox: Inbox) -> Coverage:
        return Coverage([], {"total": self.events})

    def apply(self, inbox: Inbox, approval: Approval, actor: str) -> dict[str, Any]:
        return {"user": self.user, "actor": actor}


def _asked(action: str, note: str, batch: dict[str, Any] | None) -> dict[str, Any]:
    """The same keys as a resolution has, since `approvals.list` shows them."""
    return {
        "action": action,
        "note": note,
        "confirm_duplicate_risk": False,
        "provider_receipt": None,
        "batch": batch,
    }
