"""From the alert queue to the activity feed and the outbox. Each function is a step of a transaction."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ingress.config.settings import Settings
from ingress.inbox import activity, alert_queue, alerted_events, approvals, merging, throttles
from ingress.inbox.activity import Entry
from ingress.inbox.alert_queue import WINDOW_SECONDS, Group
from ingress.inbox.approvals import Approval
from ingress.inbox.lifecycle import Reason, alert_type
from ingress.inbox.quotas import Reading
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import changed_settings
from ingress.operations.account_names import AccountNames
from ingress.platform.digests import digest, short

CAPACITY = "channel_ingress_capacity"
EDGE = "channel_ingress_edge"
HANDOVER = "channel_ingress_handover"
RUNTIME_DOWN = "channel_ingress_runtime_down"
SETTINGS = "channel_ingress_settings"
TOKEN_REJECTED = "channel_ingress_token_rejected"
_STUCK = "channel_ingress_stuck"
_ABOUT_PARKED = {alert_type(status, one) for one in Reason for status in one.rule.statuses} - {None}
_NAMED = 5
_RETRY_SECONDS = 120
LOW_QUOTA = 0.2

# Customers are waiting until these alerts are read, so they are sent at once.
URGENT = (RUNTIME_DOWN, TOKEN_REJECTED, HANDOVER, EDGE)
# Urgent alerts that differ in any of these fields are about different things, and do not throttle each other.
_SUBJECT_FIELDS = ("reason", "agent", "employee", "account", "conversation", "ingress_ids")
# A burst of urgent alerts of one type makes one message in this time.
_URGENT_GAP_SECONDS = 3
_FIRST_RETRY_SECONDS = 10


def report(inbox: Inbox, kind: str, reason: str, **metadata: Any) -> int:
    """Returns the id of the entry."""
    entry_id = activity.add_alert(inbox, kind, reason=reason, **metadata)
    fields = {
        key: ",".join(value) or None if isinstance(value, list) else value for key, value in metadata.items()
    }
    inbox.log("warning", kind, reason=reason, **fields)
    return entry_id


def any_urgent(inbox: Inbox) -> bool:
    return alert_queue.any_due(inbox, URGENT) or bool(sendable(inbox, urgent_only=True))


def due_groups(inbox: Inbox, *, urgent_only: bool = False) -> list[tuple[Group, bool]]:
    """What to report now, each with whether it is a supplement, which waits for the end of its window."""
    found = []
    for group in alert_queue.due(inbox):
        if group.kind in URGENT:
            found.append((group, False))
        elif not urgent_only:
            reported = throttles.is_active(inbox, "alert_window", _key(group))
            if not (reported and 0 <= inbox.now - group.window_start < WINDOW_SECONDS):
                found.append((group, reported))
    return found


def summarise(inbox: Inbox, settings: Settings, *, urgent_only: bool = False) -> None:
    names = AccountNames(inbox, settings)
    for group, supplement in due_groups(inbox, urgent_only=urgent_only):
        changed = changed_settings.names_in(*alert_queue.details(inbox, group))
        first = alert_queue.first_events(inbox, group, _NAMED)
        accounts = {names.of(*channel) for channel in alert_queue.channels(inbox, group)}
        throttles.start(inbox, 7 * DAY, "alert_window", _key(group))
        entry_id = report(
            inbox,
            group.kind,
            group.reason,
            count=group.size,
            ingress_ids=[short(ingress_id) for _, ingress_id in first],
            merged_ids=[short(one.id) for seq, _ in first for one in merging.merged_into(inbox, seq)],
            accounts=sorted(filter(None, accounts)),
            window_start=group.window_start,
            supplement=supplement,
            **({"changed": changed} if changed else {}),
        )
        alert_queue.move_to_activity(inbox, group, entry_id)
        if news := since_then(inbox, group.kind, entry_id):
            activity.amend(inbox, entry_id, **news)


def since_then(inbox: Inbox, kind: str, entry_id: int) -> dict[str, int]:
    """What has become of an alert's events. It may be reported, and sent, minutes after they happened."""
    if kind in (_STUCK, alert_queue.WAITING):
        counts = {"resolved": alerted_events.no_longer_waiting(inbox, entry_id)}
    else:
        counts = alerted_events.progress(inbox, entry_id)._asdict() if kind in _ABOUT_PARKED else {}
    return counts if any(counts.values()) else {}


def chats_told_stuck(inbox: Inbox) -> set[str]:
    return throttles.active_keys(inbox, "stuck")


def note_stuck(inbox: Inbox, chats: Iterable[tuple[str, int, str | None]]) -> None:
    """Each chat comes with its head's seq and reason.

    A reason of None means that the chat is moving again.
    """
    for chat, seq, reason in chats:
        if reason is None:
            throttles.reset(inbox, "stuck", chat)
        elif throttles.allow(inbox, DAY, "stuck", chat):
            alert_queue.add(inbox, _STUCK, reason, seq)


def note_capacity(inbox: Inbox, reason: str, megabytes: int) -> None:
    if throttles.allow(inbox, DAY, "capacity_alert", reason):
        report(inbox, CAPACITY, reason, count=1, megabytes=megabytes)


def note_quota(inbox: Inbox, reading: Reading) -> None:
    """Alert once when the quota runs low and once when it is used up, and not again until it
    has recovered.
    """
    account, limit, remaining = reading["account"], reading["limit"], reading["remaining"]
    if limit is None or remaining is None or remaining > limit * LOW_QUOTA:
        throttles.reset(inbox, "quota_low", account)
        throttles.reset(inbox, "quota_exhausted", account)
        return
    reason = "quota_low" if remaining else "quota_exhausted"
    # A new month normally resets the throttle, but the service may have been stopped all through one.
    if not throttles.is_active(inbox, "quota_exhausted", account) and throttles.allow(
        inbox, 31 * DAY, reason, account
    ):
        report(inbox, "channel_ingress_quota", reason, account=account, limit=limit, remaining=remaining)


def sendable(inbox: Inbox, *, urgent_only: bool = False) -> dict[str, list[Entry]]:
    """By type, the urgent ones first: the unsent alerts that no throttle holds back."""
    by_kind = defaultdict(list)
    for entry in sorted(activity.unsent(inbox), key=lambda entry: entry.type not in URGENT):
        if entry.type in URGENT:
            if not throttles.is_active(inbox, "alert_sent", _subject(entry)):
                by_kind[entry.type].append(entry)
        elif not urgent_only:
            by_kind[entry.type].append(entry)
    return {
        kind: entries
        for kind, entries in by_kind.items()
        if not throttles.is_active(inbox, "alert_sent", kind)
    }


def begin_sending(inbox: Inbox, entries: list[Entry]) -> None:
    """Start the throttle before the request is made, so that it also applies after a crash."""
    kind = entries[0].type
    throttles.start(inbox, _URGENT_GAP_SECONDS if kind in URGENT else WINDOW_SECONDS, "alert_sent", kind)


def end_sending(inbox: Inbox, entries: list[Entry], *, refused: bool) -> None:
    kind = entries[0].type
    if refused:
        pause = _retry_pause(inbox, entries[-1].at) if kind in URGENT else _RETRY_SECONDS
        throttles.start(inbox, pause, "alert_sent", kind)
        entries = [entry for entry in entries if entry.at < inbox.now - DAY]
    elif kind in URGENT:
        # A runtime that keeps going down and coming back is reported once in ten minutes.
        for entry in entries:
            throttles.start(inbox, WINDOW_SECONDS, "alert_sent", _subject(entry))
    activity.mark_sent(inbox, entries)


def approval_notices_due(inbox: Inbox) -> list[Approval]:
    due = approvals.pushes_due(inbox)
    return [approval for approval in due if not throttles.is_active(inbox, "approval_notice", approval.id)]


def begin_approval_notice(inbox: Inbox, approval: Approval) -> None:
    """The notice stays due until it has arrived, so a refusal or a crash only delays it."""
    throttles.start(inbox, _retry_pause(inbox, approval.created_at), "approval_notice", approval.id)
    if throttles.allow(inbox, DAY, "approval_logged", approval.id):
        inbox.log("warning", "approval_requested", approval_id=approval.id)


def _retry_pause(inbox: Inbox, waiting_since: float) -> float:
    """The pause equals the time waited so far, so the pauses double up to the limit."""
    return min(_RETRY_SECONDS, max(_FIRST_RETRY_SECONDS, inbox.now - waiting_since))


def _subject(entry: Entry) -> str:
    return digest(entry.type, *(str(entry.metadata.get(name)) for name in _SUBJECT_FIELDS))


def _key(group: Group) -> str:
    return f"{group.kind}:{group.reason}:{group.window_start}"
