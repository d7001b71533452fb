"""Closing, retrying, rerunning, resending and releasing events, singly and in batches."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import apsw

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.config.watched import SETTLE_SECONDS, Unsettled
from ingress.conversations import erasure
from ingress.inbox import erasures, lookup, merging, runs, snapshots, transitions
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, Reason
from ingress.inbox.lookup import StoredEvent
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, audit, filters
from ingress.operations.actions import Order, Rules
from ingress.operations.paging import NEWEST
from ingress.platform import log
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText
from ingress.routing import validation

AUDITED_AS = "channel_ingress_resolution"
DEFAULT_BATCH, MAX_BATCH = 200, 500
_ID_OR_PREFIX = re.compile("[0-9a-f]{12,64}")

_LEFT_OUT = {
    "payload_gone": OperatorText("the message is no longer kept: it can only be closed"),
    Reason.AWAITING_PICKUP.value: OperatorText(
        "the customer can still collect the answer: filter by awaiting_pickup to include it"
    ),
}
_BAD_ID = OperatorText("an event's id must be {digits} hexadecimal characters")
_NOT_FOUND = OperatorText("there is no event {id}")
_AMBIGUOUS = OperatorText("several events begin with {id}: give more of the id")
_CHANGED = OperatorText("the event has changed since you saw it: look again")


class Target(NamedTuple):
    """An event, with the revision and attempt that the operator saw."""

    id: str
    revision: int
    attempt: int

    @classmethod
    def of(cls, event: Event) -> "Target":
        return cls(event.id, event.revision, event.attempt)


class Filter(NamedTuple):
    status: str
    reason: str | None
    limit: int
    # These three are as they were typed, so an age such as "1h" is worked out at each selection.
    since: str | None = None
    until: str | None = None
    account: str | None = None

    def as_typed(self) -> dict[str, Any]:
        """Without the optional filters that were not given."""
        unused = {name for name in self._field_defaults if getattr(self, name) is None}
        return {name: value for name, value in self._asdict().items() if name not in unused}


class Selection(NamedTuple):
    chosen: list[StoredEvent]
    # The message of each rule that left events out, and how many.
    passed_over: dict[str, int]


def as_id(typed: object) -> str | None:
    """The id or prefix, or None for any other input, which must not be repeated in a log or an error."""
    prefix = typed.strip().lower() if isinstance(typed, str) else ""
    return prefix if _ID_OR_PREFIX.fullmatch(prefix) else None


def find(inbox: Inbox, language: Language, id_or_prefix: object, *, whole: bool = False) -> StoredEvent:
    if not (prefix := as_id(id_or_prefix)) or (whole and len(prefix) < 64):
        raise Refused(_BAD_ID(language, digits="64" if whole else "12-64"), "invalid_params")
    match lookup.with_prefix(inbox, prefix):
        case [stored]:
            return stored
        case []:
            raise Refused(_NOT_FOUND(language, id=short(prefix)), "not_found")
        case _:
            raise Refused(_AMBIGUOUS(language, id=short(prefix)), "ambiguous_id")


def batch_filter(language: Language, status: object, reason: object, limit: object = DEFAULT_BATCH) -> Filter:
    """Check the operator's input, and build the filter from it. Raises Refused."""
    return Filter(
        actions.one_of(language, "status", status, PARKED),
        actions.reason_code(language, reason),
        actions.number(language, "limit", limit, 1, MAX_BATCH),
    )


def select(rules: Rules, order: Order, wanted: Filter) -> Selection:
    """The oldest events that match, and to which the order applies."""
    chosen: list[StoredEvent] = []
    left: Counter[str] = Counter()
    messages = {code: text(rules.language) for code, text in _LEFT_OUT.items()}
    period = filters.period(rules.inbox, rules.settings, wanted.since, wanted.until, wanted.account)
    for stored in lookup.parked(
        rules.inbox, wanted.status, wanted.reason, period, with_content=order.action != "close"
    ):
        # These need no operator, and a resend would use the Push quota that their button is meant to save.
        if stored.event.reason is Reason.AWAITING_PICKUP and not wanted.reason:
            left[Reason.AWAITING_PICKUP.value] += 1
            continue
        if code := rules.objection(stored, order.action, confirmed=order.confirm_duplicate_risk):
            left[code] += 1
            if code not in messages:
                messages[code] = str(rules.refusal(stored, order.action, code))
            continue
        chosen.append(stored)
        if len(chosen) == wanted.limit:
            break
    if order.action != "close":
        end = chosen[-1].event.seq if len(chosen) == wanted.limit else NEWEST
        left["payload_gone"] += lookup.count_without_content(
            rules.inbox, wanted.status, wanted.reason, period, end
        )
    return Selection(chosen, {messages[code]: count for code, count in left.items() if count})


def await_settled(settings: Settings, order: Order) -> None:
    """Call this before the transaction, so that a release which follows an edit is not refused."""
    if order.action != "release":
        return
    try:
        list(validation.mistakes(settings.settled()))
    except Unsettled:
        # A file's second starts when it is first read, so this reads them all before the wait.
        with suppress(Unreadable):
            list(validation.mistakes(settings.latest()))
        time.sleep(SETTLE_SECONDS)
    except Unreadable:
        # The rules refuse the release, and say why.
        pass


def apply(rules: Rules, stored: StoredEvent, order: Order, actor: str) -> Event:
    """Inside a transaction, and to be followed by `erase_closed`. Raises Refused before it writes."""
    if order.action == "release":
        # A release takes a snapshot, which must not come from a half-written file.
        rules = Rules(rules.inbox, rules.settings, settled=True)
    rules.check(stored, order)
    inbox, event = rules.inbox, stored.event
    consent = runs.Consent(order.action, actor, *order[1:])
    if order.action == "release":
        return _release(rules, event, consent)
    if order.action != "close":
        return runs.requeue(inbox, event, consent)
    for part in (event, *merging.merged_into(inbox, event.seq)):
        erasures.add(inbox, part)
    return runs.close(inbox, event, consent)


def _release(rules: Rules, event: Event, consent: runs.Consent) -> Event:
    # The snapshot is taken now, so the consent covers these settings and no later edit.
    inbox, (credential, decided) = rules.inbox, rules.release(event)
    assert decided.agent and decided.snapshot
    return runs.release(
        inbox,
        transitions.set_lane(inbox, event, decided.lane),
        consent,
        credential=credential,
        agent=decided.agent,
        called=decided.called,
        snapshot=snapshots.store(inbox, decided.snapshot),
    )


def apply_each(rules: Rules, targets: Sequence[Target], order: Order, actor: str) -> dict[str, list[Any]]:
    """As `apply`, for those that are still as they were seen."""
    result: dict[str, list[Any]] = {"applied": [], "skipped_changed": [], "failed": []}
    for target in targets:
        found = lookup.with_prefix(rules.inbox, target.id)
        if not found or Target.of(found[0].event) != target:
            result["skipped_changed"].append(target.id)
            continue
        try:
            apply(rules, found[0], order, actor)
            result["applied"].append(target.id)
        except Refused as error:
            result["failed"].append({"id": target.id, "code": error.code, "message": str(error)})
    return result


def erase_closed(inbox: Inbox) -> None:
    """Erase closed messages from the history and the attachments. The scheduler finishes what this cannot."""
    if not (messages := erasures.pending(inbox)):
        return
    try:
        erasure.erase(inbox.home, messages)
        with inbox.transaction():
            erasures.remove(inbox, messages)
    except (OSError, apsw.Error, Refused) as error:
        log.failure("erasure_put_off", error)


def resolve(inbox: Inbox, settings: Settings, admin: str, params: Mapping[str, object]) -> dict[str, Any]:
    """channel_ingress.resolve, for an Admin: checks `params`, and audits the call however it ends."""
    language = settings.language()
    known: dict[str, Any] = {"actor": admin, "ingress_id": as_id(params.get("ingress_id"))}
    try:
        order = _order(language, params)
        known |= order._asdict()
        seen = [
            actions.number(language, name, params.get(name))
            for name in ("expected_revision", "expected_attempt")
        ]
        await_settled(settings, order)
        with inbox.transaction():
            stored = find(inbox, language, params.get("ingress_id"), whole=True)
            if seen != [stored.event.revision, stored.event.attempt]:
                raise Refused(_CHANGED(language), "state_changed")
            event = apply(Rules(inbox, settings), stored, order, admin)
    except Refused as error:
        audit.refusal(inbox.home, AUDITED_AS, error, **known)
        raise
    audit.record(inbox.home, AUDITED_AS, outcome="applied", run_id=event.run_id, **known)
    erase_closed(inbox)
    return outcome(order, event)


def resolve_many(
    inbox: Inbox, settings: Settings, admin: str, params: Mapping[str, object], targets: Sequence[Target]
) -> dict[str, list[Any]]:
    """An Admin's batch, on the events that a preview showed. `params` is as for `resolve`, less the event."""
    language = settings.language()
    try:
        order = _order(language, params)
        actions.number(language, "events", len(targets), 1, MAX_BATCH)
        await_settled(settings, order)
        with inbox.transaction():
            result = apply_each(Rules(inbox, settings), targets, order, admin)
    except Refused as error:
        audit.refusal(inbox.home, AUDITED_AS, error, actor=admin)
        raise
    details: dict[str, Any] = order._asdict() | result
    audit.record(inbox.home, AUDITED_AS, outcome="applied", actor=admin, **details)
    erase_closed(inbox)
    return result


def outcome(order: Order, event: Event) -> dict[str, Any]:
    return {
        "ingress_id": event.id,
        "action": order.action,
        "status": event.status,
        "revision": event.revision,
        "run_id": event.run_id,
    }


def _order(language: Language, params: Mapping[str, object]) -> Order:
    return actions.order(language, *map(params.get, Order._fields))
