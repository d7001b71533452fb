"""Asking for a replay, seeing what it would do, starting it and cancelling it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ingress.config.settings import Settings
from ingress.inbox import kept, replays
from ingress.inbox.replays import REPLAYABLE, Replay, Scope
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, audit, filters, replay_rules
from ingress.operations.masking import masked
from ingress.platform import clock
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

AUDITED_AS = "channel_ingress_replay"
_NAMED = 8
_RECENT = 20

_REFUSALS = {
    "nothing_kept": OperatorText(
        "keep_payload_days is 0, so no event is kept for replay: set it in config.toml for future events"
    ),
    "no_filter": OperatorText("say which events to replay: give since, until, account, status or reason"),
    "nothing_selected": OperatorText("no kept event matches"),
    "confirmation_required": OperatorText(
        "a replay may answer users twice and repeat what a bot or tools did: "
        "confirm the duplicate risk (--confirm-duplicate-risk)"
    ),
    "replay_running": OperatorText("another replay is running: wait for it, or cancel it in the dashboard"),
    "not_running": OperatorText("that replay is not running"),
}
_NOT_KEPT = OperatorText("that period is not within the last {days} day(s), for which events are kept")
_BAD_DRY_RUN = OperatorText("dry_run must be true or false")
_BOT_PUSHES = OperatorText(
    "{count} event(s) go to a bot, with reply tokens that have expired. A reply that the bot sends straight "
    "to LINE fails. One that it sends through the proxy goes by Push, which uses quota."
)
_BOT_CANNOT_REPLY = OperatorText(
    '{count} event(s) go to a bot. Its replies reach nobody, because line_late_reply is "fail".'
)
_TURNS = OperatorText(
    "{count} event(s) get a new turn of an AI employee. Each answer goes by Push, which uses quota."
)


class Wanted(NamedTuple):
    """The filters, as they were typed."""

    since: object = None
    until: object = None
    account: object = None
    status: object = None
    reason: object = None


def scope_of(inbox: Inbox, settings: Settings, wanted: Wanted) -> Scope:
    """The events that match at this moment. It reads every kept event, so call it outside a transaction."""
    language = settings.language()
    if not (days := settings.latest().config.channel_ingress.keep_payload_days):
        raise refusal(language, "nothing_kept")
    reason = actions.reason_code(language, wanted.reason)
    if wanted._replace(reason=reason) == Wanted():
        raise refusal(language, "no_filter")
    with inbox.reading():
        period = filters.period(inbox, settings, wanted.since, wanted.until, wanted.account)
        scope = Scope(
            # Expired text is not deleted while the service is stopped, so it is left out here.
            since=max(period.since, inbox.now - days * DAY, filters.EARLIEST),
            until=min(period.until, inbox.now),
            destination=period.destination,
            status=None
            if wanted.status is None
            else actions.one_of(language, "status", wanted.status, REPLAYABLE),
            reason=reason,
            asked_at=inbox.now,
            account_name=None if wanted.account is None else filters.account(settings, wanted.account).name,
        )
        if scope.since >= scope.until:
            raise Refused(_NOT_KEPT(language, days=days), "nothing_selected")
        return replays.bounded(inbox, scope)


def preview(inbox: Inbox, settings: Settings, scope: Scope) -> dict[str, Any]:
    """What the replay would do under today's settings."""
    view, language = settings.latest(), settings.language()
    by_status: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    to_bots, first = 0, list[str]()
    for event in replays.in_scope(inbox, scope):
        payload = kept.get(inbox, event.seq)
        decided = replay_rules.decide(view, inbox, event, payload) if payload else "payload_gone"
        if isinstance(decided, str):
            skipped[decided] += 1
            continue
        by_status[event.status.value] += 1
        to_bots += decided.employee.is_forwarded
        if len(first) < _NAMED:
            first.append(event.id)
    pushes = view.config.channel_ingress.line_late_reply != "fail"
    return {
        "since": scope.since,
        "until": scope.until,
        "matched": scope.total,
        "events": by_status.total(),
        "by_status": dict(by_status),
        "skipped": dict(skipped),
        "first_ingress_ids": first,
        "effects": list(_effects(language, to_bots, by_status.total() - to_bots, pushes=pushes)),
    }


def consent_note(language: Language, note: object, confirm_duplicate_risk: object) -> str:
    said = actions.required_note(language, note)
    if confirm_duplicate_risk is not True:
        raise refusal(language, "confirmation_required")
    return said


def check_can_start(inbox: Inbox, language: Language, scope: Scope) -> None:
    if not scope.total:
        raise refusal(language, "nothing_selected")
    # Two replays at once could not both keep a chat's order.
    if replays.running(inbox):
        raise refusal(language, "replay_running")


def start(inbox: Inbox, language: Language, scope: Scope, actor: str, note: str) -> dict[str, Any]:
    """Inside a transaction. The scheduler does the rest."""
    check_can_start(inbox, language, scope)
    return _report(replays.add(inbox, scope, actor, note))


def run(inbox: Inbox, settings: Settings, admin: str, params: Mapping[str, object]) -> dict[str, Any]:
    """channel_ingress.replay, for an Admin: checks `params`, and audits all but a dry run.

    With `asked_at` from a dry run, it takes no event that has arrived or changed since then.
    """
    language, wanted = settings.language(), Wanted(*map(params.get, Wanted._fields))
    if not isinstance(dry_run := params.get("dry_run", False), bool):
        raise Refused(_BAD_DRY_RUN(language), "invalid_params")
    if dry_run:
        scope = scope_of(inbox, settings, wanted)
        return preview(inbox, settings, scope) | {"asked_at": scope.asked_at}
    try:
        note = consent_note(language, params.get("note"), params.get("confirm_duplicate_risk"))
        scope = scope_of(inbox, settings, wanted)
        if (asked_at := params.get("asked_at")) is not None:
            seen_at = filters.moment(inbox, settings, "asked_at", asked_at)
            scope = replays.bounded(inbox, scope._replace(asked_at=min(seen_at, clock.now())))
        with inbox.transaction():
            started = start(inbox, language, scope, admin, note)
    except Refused as error:
        audit.refusal(inbox.home, AUDITED_AS, error, actor=admin)
        raise
    audit.record(inbox.home, AUDITED_AS, outcome="started", **started)
    return started


def cancel(inbox: Inbox, settings: Settings, admin: str, replay_id: object) -> dict[str, Any]:
    replay_id = actions.text(settings.language(), "replay_id", replay_id, 100)
    with inbox.transaction():
        replay = replays.running(inbox)
        if replay is None or replay.id != replay_id:
            raise refusal(settings.language(), "not_running")
        cancelled = replays.end(inbox, replay, "cancelled")
    audit.record(inbox.home, AUDITED_AS, outcome="cancelled", replay_id=replay.id, actor=admin)
    return _report(cancelled)


def recent(inbox: Inbox) -> list[dict[str, Any]]:
    """Newest first."""
    return list(map(_report, replays.latest(inbox, _RECENT)))


def progress(inbox: Inbox) -> dict[str, Any] | None:
    """The progress of the running replay, if there is one."""
    return _report(replay) if (replay := replays.running(inbox)) else None


def refusal(language: Language, code: str) -> Refused:
    return Refused(_REFUSALS[code](language), code)


def _effects(language: Language, to_bots: int, turns: int, *, pushes: bool) -> Iterator[str]:
    if to_bots:
        yield (_BOT_PUSHES if pushes else _BOT_CANNOT_REPLY)(language, count=to_bots)
    if turns:
        yield _TURNS(language, count=turns)


def _report(replay: Replay) -> dict[str, Any]:
    scope = replay.scope
    shown: dict[str, Any] = masked(
        {
            "replay_id": replay.id,
            **{
                name: getattr(replay, name)
                for name in ("status", "actor", "note", "created_at", "finished_at")
            },
            "filter": {
                **{name: getattr(scope, name) for name in ("since", "until", "status", "reason")},
                "account_name": scope.account_name,
                "account": scope.destination,
            },
            "events": scope.total,
            "done": replay.results.total(),
            "results": replay.results,
        }
    )
    return shown
