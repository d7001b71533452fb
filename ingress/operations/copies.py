"""What operators are shown and told about the receivers of copies."""

from typing import Any

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import copies, throttles
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts

# A receiver whose oldest copy has waited this long raises an alert. A restart or a deploy takes less.
BEHIND_SECONDS = 300
_MISSED_ALERT_SECONDS = 3600


def names(settings: Settings) -> list[str]:
    try:
        return [subscription.receiver for subscription in settings.latest().intake.copies]
    except Unreadable:
        return []


def health(inbox: Inbox, settings: Settings) -> list[dict[str, Any]]:
    """A row for each receiver in config.toml."""
    rows = []
    for name in names(settings):
        counts, wait = copies.counts(inbox, name), copies.oldest_wait(inbox, name)
        rows.append(
            {
                "name": name,
                "healthy": not wait or (counts.error is None and wait < BEHIND_SECONDS),
                "error": counts.error if wait else None,
                "backlog": copies.backlog(inbox, name),
                "oldest_wait_seconds": wait,
                "delivered": counts.delivered,
                "failed_requests": counts.failed_requests,
                "missed_expired": counts.missed_expired,
                "missed_unsent": counts.missed_unsent,
            }
        )
    return rows


def raise_alerts(inbox: Inbox, receivers: list[str]) -> None:
    """A step of a transaction."""
    for name in receivers:
        counts = copies.counts(inbox, name)
        if copies.oldest_wait(inbox, name) < BEHIND_SECONDS:
            throttles.reset(inbox, "copy_behind", name)
        elif throttles.allow(inbox, DAY, "copy_behind", name):
            reason = "copy_failing" if counts.error else "copy_slow"
            waiting = copies.backlog(inbox, name)
            alerts.report(
                inbox, "channel_ingress_copy_behind", reason, copy=name, count=waiting, error=counts.error
            )
        if counts.missed_expired > counts.reported and throttles.allow(
            inbox, _MISSED_ALERT_SECONDS, "copy_missed", name
        ):
            missed = copies.take_unreported(inbox, name)
            alerts.report(inbox, "channel_ingress_copy_missed", "copy_expired", copy=name, count=missed)
