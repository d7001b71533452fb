"""What operators see, ready for JSON. Times are seconds since the epoch; LINE ids are # digests."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import orjson

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import activity as entries
from ingress.inbox import alerted_events, events, holds, lookup, merging, quotas
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import BLOCKING, Status, explain
from ingress.inbox.lookup import Row, StoredEvent
from ingress.inbox.storage.connection import Inbox
from ingress.operations import (
    account_pauses,
    actions,
    alerts,
    changed_settings,
    copies,
    feed,
    filters,
    kept_text,
    paging,
    replay,
    resolve,
    runtime_health,
)
from ingress.operations.account_names import AccountNames
from ingress.operations.actions import Order, Rules
from ingress.operations.masking import masked
from ingress.operations.paging import NEWEST
from ingress.platform.digests import mask, short
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText

PAGE = 200
_RECENT = 50
_BLOCKED_SHOWN = 20
_RECOUNTED = 500
_SHARES_TURN = OperatorText("It shares the turn of {id}, and ends as that event does: {explanation}")
_AS_STORED = (
    *("id", "seq", "status", "reason", "detail", "attempt", "revision", "run_id", "run_action"),
    *("lane", "unblocked", "agent", "received_at", "updated_at", "retry_at", "merged_into"),
)


def list_events(
    inbox: Inbox,
    settings: Settings,
    *,
    status: object = None,
    reason: object = None,
    since: object = None,
    until: object = None,
    account: object = None,
    before_seq: object = None,
    limit: object = PAGE,
) -> Row:
    """Newest first. The filters need not have been checked."""
    rules, names = Rules(inbox, settings), AccountNames(inbox, settings)
    language = rules.language
    size = min(PAGE, actions.number(language, "limit", limit, 1))
    with inbox.reading():
        found = lookup.page(
            inbox,
            None if status is None else actions.one_of(language, "status", status, tuple(Status)),
            actions.reason_code(language, reason),
            NEWEST if before_seq is None else actions.number(language, "before_seq", before_seq),
            size + 1,
            filters.period(inbox, settings, since, until, account),
        )
        shown, next_before = paging.split(found, size, lambda stored: stored.event.seq)
        return {
            "events": [_with_actions(rules, names, stored) for stored in shown],
            "next_before_seq": next_before,
            "counts": lookup.counts(inbox),
            **sizes(inbox.home),
            **_settings(settings),
            "attempts": _attempts(lookup.attempts(inbox, [stored.event.seq for stored in shown], _RECENT)),
            "resolutions": _resolutions(lookup.resolutions(inbox, limit=_RECENT)),
        }


def inspect(inbox: Inbox, settings: Settings, id_or_prefix: object) -> Row:
    """Everything that is recorded about one event, oldest first."""
    rules, names = Rules(inbox, settings), AccountNames(inbox, settings)
    with inbox.reading():
        stored = resolve.find(inbox, rules.language, id_or_prefix)
        event = stored.event
        resolutions = _resolutions(lookup.resolutions(inbox, event.seq)[::-1])
        leader = events.get(inbox, event.merged_into) if event.merged_into else None
        in_line = event.queued and event.status in BLOCKING
        head = lookup.head(inbox, event.chat) if in_line else None
        decision = lookup.decision(inbox, event)
        applicable = rules.actions(stored)
        refusals = {
            action: {"code": code, "message": str(rules.refusal(stored, action, code))}
            for action in actions.ACTIONS
            if (code := rules.objection(stored, action))
        }
        obstacles = (one["message"] for one in refusals.values() if one["code"] not in actions.UNSUITABLE)
        return {
            "event": _with_actions(rules, names, stored),
            "explanation": _explanation(rules.language, event, leader),
            "text_kept_in": kept_text.places(inbox, event, leader),
            "actions": applicable,
            "needs_confirmation": [one for one in applicable if actions.needs_confirmation(stored, one)],
            "refusals": refusals,
            "obstacles": list(dict.fromkeys(obstacles)),
            "attempts": _attempts(lookup.attempts(inbox, [event.seq])[::-1]),
            "retry_authorizations": [one for one in resolutions if one["run_id"]],
            "resolutions": resolutions,
            "merged": [_event(names, one) for one in merging.merged_into(inbox, event.seq)],
            "merged_into": leader and _event(names, leader),
            "waiting_behind": _event(names, head) if head and head.seq != event.seq else None,
            "ahead": lookup.in_line(inbox, event.chat, before_seq=event.seq) if in_line else 0,
            "behind": lookup.in_line(inbox, event.chat, after_seq=event.seq) if in_line else 0,
            "decision": decision and masked(decision | {"same_user": bool(decision["same_user"])}),
        }


def summary(inbox: Inbox, settings: Settings) -> Row:
    names = AccountNames(inbox, settings)
    with inbox.reading():
        oldest = lookup.oldest_ready(inbox)
        count, heads = lookup.blocked(inbox, _BLOCKED_SHOWN)
        counts = lookup.counts(inbox)
        return {
            "counts": counts,
            "parked_without_blocking": counts[Status.UNCERTAIN] + counts[Status.QUARANTINED] - count,
            "holds": _holds(inbox, settings.language()),
            "oldest_wait_seconds": max(0, inbox.now - oldest.waiting_since) if oldest else 0,
            "oldest_waiting": oldest and _event(names, oldest),
            "blocked_chats": count,
            "blocked": [
                _event(names, one) | {"behind": lookup.in_line(inbox, one.chat, one.seq)} for one in heads
            ],
            **sizes(inbox.home),
            "replay": replay.progress(inbox),
            "copies": copies.health(inbox, settings),
            "runtimes_down": runtime_health.down(inbox, settings.language()),
            "paused_accounts": account_pauses.paused(inbox),
            "quota": quotas.readings(inbox),
            "waiting_for_settings": _waiting_for_settings(inbox, settings.language()),
            **_settings(settings),
        }


def preview(inbox: Inbox, settings: Settings, order: Order, wanted: resolve.Filter) -> Row:
    """What a batch would take."""
    rules, names = Rules(inbox, settings), AccountNames(inbox, settings)
    with inbox.reading():
        chosen, passed_over = resolve.select(rules, order, wanted)
        return {
            "events": [_with_actions(rules, names, stored) for stored in chosen],
            "passed_over": passed_over,
        }


def activity(
    inbox: Inbox, language: Language, *, kind: object = None, before_id: object = None, limit: object = PAGE
) -> Row:
    """Newest first. The filters need not have been checked."""
    size = min(PAGE, actions.number(language, "limit", limit, 1))
    before = NEWEST if before_id is None else actions.number(language, "before_id", before_id)
    found = entries.page(inbox, actions.text(language, "type", kind, 100), before, size + 1)
    shown, next_before = paging.split(found, size, lambda entry: entry.id)
    return {"events": [_entry(inbox, language, entry) for entry in shown], "next_before_id": next_before}


def activity_entry(inbox: Inbox, language: Language, entry_id: int) -> Row | None:
    found = entries.page(inbox, None, entry_id + 1, 1)
    return _entry(inbox, language, found[0]) if found and found[0].id == entry_id else None


def events_of_alert(
    inbox: Inbox, settings: Settings, entry_id: int, before_seq: int, limit: int
) -> list[Row]:
    return described(inbox, settings, alerted_events.page(inbox, entry_id, before_seq, limit))


def described(inbox: Inbox, settings: Settings, found: Iterable[Event]) -> list[Row]:
    names = AccountNames(inbox, settings)
    return [_event(names, event) for event in found]


def lowest_quota_first(readings: list[quotas.Reading]) -> list[quotas.Reading]:
    return sorted(readings, key=lambda one: math.inf if one["remaining"] is None else one["remaining"])


def sizes(home: Home) -> dict[str, int]:
    found = {"db_bytes": 0, "wal_bytes": 0}
    for name, suffix in zip(found, ("", "-wal"), strict=True):
        with suppress(FileNotFoundError):
            found[name] = Path(f"{home.inbox}{suffix}").stat().st_size
    return found


def _entry(inbox: Inbox, language: Language, entry: entries.Entry) -> Row:
    metadata = masked(entry.metadata)
    # A page of very large alerts would take too long to bring up to date.
    small = metadata.get("count", 0) <= _RECOUNTED
    news = alerts.since_then(inbox, entry.type, entry.id) if small else {}
    summary = feed.summary(language, entry.type, metadata | news)
    return {
        "id": entry.id,
        "type": entry.type,
        "summary": summary,
        "timestamp": entry.at,
        "metadata": metadata,
    }


def _waiting_for_settings(inbox: Inbox, language: Language) -> list[Row]:
    """The tokens and the mistakes that events are held for, each worded as its alert is."""
    alert_of: dict[holds.Kind, str] = {"token": alerts.TOKEN_REJECTED, "settings": alerts.SETTINGS}
    return [
        {"kind": hold.kind, "name": hold.name, "cause": hold.cause, "since": hold.since}
        | {
            "summary": feed.summary(
                language, alert, {"reason": hold.cause, "account": hold.name, "cause": hold.detail}
            )
        }
        for kind, alert in alert_of.items()
        for hold in holds.in_force(inbox, kind)
    ]


def _settings(settings: Settings) -> Row:
    try:
        return {"settings": attrs.asdict(settings.latest().config.channel_ingress), "settings_problem": None}
    except Unreadable as error:
        return {"settings": None, "settings_problem": str(error)}


def _holds(inbox: Inbox, language: Language) -> list[Row]:
    """Every cause for which chats are set aside."""
    return [
        {
            "kind": hold.kind,
            "name": masked(hold.name),
            "since": hold.since,
            "waiting_chats": holds.count_held(inbox, hold),
            "explanation": explain(language, "", hold.reason),
        }
        for hold in holds.in_force(inbox)
    ]


def _explanation(language: Language, event: Event, leader: Event | None) -> str:
    if leader and event.status is Status.MERGED:
        shared = _explanation(language, leader, None)
        return _SHARES_TURN(language, id=short(leader.id), explanation=shared)
    state = explain(language, event.status, event.reason, unblocked=event.unblocked)
    changed = changed_settings.describe(language, changed_settings.names_in(event.detail))
    return (" " if language == "en" else "").join(filter(None, (state, changed)))


def _event(names: AccountNames, event: Event) -> Row:
    shown: Row = {name: getattr(event, name) for name in _AS_STORED}
    for name in ("account", "conversation", "sender"):
        shown[name] = mask(line_id) if (line_id := getattr(event, name)) else None
    shown["account_name"] = names.of(event.credential, event.account)
    return shown | {"kind": masked(event.kind), "changed": changed_settings.names_in(event.detail)}


def _with_actions(rules: Rules, names: AccountNames, stored: StoredEvent) -> Row:
    kept = {"has_payload": stored.has_payload, "has_answer": stored.has_answer}
    return _event(names, stored.event) | kept | {"actions": rules.actions(stored)}


def _attempts(rows: list[Row]) -> list[Any]:
    return [masked(row | {"progress": orjson.loads(row["progress"] or "null")}) for row in rows]


def _resolutions(rows: list[Row]) -> list[Any]:
    return [masked(row | {"confirmed_duplicate_risk": bool(row["confirmed_duplicate_risk"])}) for row in rows]
