"""From the alert queue to the activity feed and the outbox. Each function is a step of a transaction."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ingress.inbox import activity, alert_queue, merging, throttles
from ingress.inbox.activity import Entry
from ingress.inbox.alert_queue import WINDOW_SECONDS, Group
from ingress.inbox.quotas import Reading
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short

CAPACITY = "channel_ingress_capacity"
_NAMED = 5
_RETRY_SECONDS = 120
LOW_QUOTA = 0.2


def report(inbox: Inbox, kind: str, reason: str, **metadata: Any) -> None:
    activity.add_alert(inbox, kind, reason=reason, **metadata)
    fields = {
        key: ",".join(value) or None if isinstance(value, list) else value for key, value in metadata.items()
    }
    inbox.log("warning", kind, reason=reason, **fields)


def due_groups(inbox: Inbox) -> list[tuple[Group, bool]]:
    """What to report now, each with whether it is a supplement, which waits for the end of its window."""
    found = []
    for group in alert_queue.due(inbox):
        reported = throttles.is_active(inbox, "alert_window", _key(group))
        if not (reported and 0 <= inbox.now - group.window_start < WINDOW_SECONDS):
            found.append((group, reported))
    return found


def summarise(inbox: Inbox) -> None:
    for group, supplement in due_groups(inbox):
        first = alert_queue.take(inbox, group, _NAMED)
        throttles.start(inbox, 7 * DAY, "alert_window", _key(group))
        report(
            inbox,
            group.kind,
            group.reason,
            count=group.size,
            ingress_ids=[short(ingress_id) for _, ingress_id in first],
            merged_ids=[short(one.id) for seq, _ in first for one in merging.merged_into(inbox, seq)],
            window_start=group.window_start,
            supplement=supplement,
        )


def chats_told_stuck(inbox: Inbox) -> set[str]:
    return throttles.active_keys(inbox, "stuck")


def note_stuck(inbox: Inbox, chats: Iterable[tuple[str, int, str | None]]) -> None:
    """Each with its head and the reason; without a reason, the chat is moving again."""
    for chat, seq, reason in chats:
        if reason is None:
            throttles.reset(inbox, "stuck", chat)
        elif throttles.allow(inbox, DAY, "stuck", chat):
            alert_queue.add(inbox, "channel_ingress_stuck", reason, seq)


def note_capacity(inbox: Inbox, reason: str, megabytes: int) -> None:
    if throttles.allow(inbox, DAY, "capacity_alert", reason):
        report(inbox, CAPACITY, reason, count=1, megabytes=megabytes)


def note_quota(inbox: Inbox, reading: Reading) -> None:
    """Once when it runs low, and once when it is gone, until there is plenty again."""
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


def sendable(inbox: Inbox) -> dict[str, list[Entry]]:
    """By kind: the unsent alerts that no throttle holds back."""
    by_kind = defaultdict(list)
    for entry in activity.unsent(inbox):
        by_kind[entry.type].append(entry)
    return {
        kind: entries
        for kind, entries in by_kind.items()
        if not throttles.is_active(inbox, "alert_sent", kind)
    }


def begin_sending(inbox: Inbox, kind: str) -> None:
    """Before the request, so that a crash cannot get round the throttle."""
    throttles.start(inbox, WINDOW_SECONDS, "alert_sent", kind)


def end_sending(inbox: Inbox, entries: list[Entry], *, refused: bool) -> None:
    if refused:
        throttles.start(inbox, _RETRY_SECONDS, "alert_sent", entries[0].type)
        entries = [entry for entry in entries if entry.at < inbox.now - DAY]
    activity.mark_sent(inbox, entries)


def _key(group: Group) -> str:
    return f"{group.kind}:{group.reason}:{group.window_start}"
