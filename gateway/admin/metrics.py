"""/metrics. No process keeps numbers of its own: they come from the process registry and the inbox."""

from collections.abc import Iterator, Mapping
from typing import Any

import apsw
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from gateway import webhook_metrics
from gateway.admin.executor import RequestContext
from ingress.inbox import traffic
from ingress.inbox.attempts import ANSWER_BUCKETS
from ingress.operations import health, reports
from ingress.platform.errors import Refused
from ingress.platform.registry import ACK_OUTCOMES


def exposition(context: RequestContext) -> bytes:
    return generate_latest(_Scrape(context))


class _Scrape(Collector):
    def __init__(self, context: RequestContext) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        yield from _from_registry(self._context)
        try:
            stored = list(_from_inbox(self._context))
        except (Refused, apsw.Error):
            # The other metrics are still served, because they matter most when the inbox fails.
            stored = []
        yield Gauge("duduclaw_inbox_readable", "Whether this scrape could read the inbox.", bool(stored))
        yield from stored


def _from_registry(context: RequestContext) -> Iterator[Metric]:
    entries, total = context.registry.entries, context.registry.total
    yield from webhook_metrics.collect(context.registry)
    frames = Counter(
        "relay_frames_total", "Webhooks from the relay, by outcome.", labels=["channel", "outcome"]
    )
    for outcome in ACK_OUTCOMES:
        frames.add_metric(["line", outcome], total(f"relay:{outcome}"))
    yield frames
    connected = any(entry.alive and entry["relay_connected"] for entry in entries.values())
    yield Gauge("relay_connected", "Whether the relay client is connected.", connected)
    yield _by(
        Gauge("duduclaw_process_up", "Whether the process is alive and not hung.", labels=["process"]),
        {name: entry.alive for name, entry in entries.items()},
    )
    yield _by(
        Counter("duduclaw_process_restarts", "Deaths that nobody asked for.", labels=["process"]),
        {name: entry["restarts"] for name, entry in entries.items()},
    )
    yield Counter(
        "duduclaw_log_lines_dropped", "Log lines that nobody read in time.", total("log_lines_dropped")
    )
    yield Gauge(
        "duduclaw_healthy", "What /healthz says.", not health.problems(context.settings, context.registry)
    )


def _from_inbox(context: RequestContext) -> Iterator[Metric]:
    summary, totals = reports.summary(context.inbox, context.settings), traffic.totals(context.inbox)
    yield Counter("duduclaw_events_accepted", "New events committed.", totals.get("accepted", 0))
    yield _by(Gauge("duduclaw_events", "Stored events, by state.", labels=["status"]), summary["counts"])
    yield _by(
        Counter("duduclaw_deliveries", "Answers that LINE accepted, by route.", labels=["route"]),
        {route: totals.get(f"delivered:{route}", 0) for route in ("reply", "push")},
    )
    yield Counter(
        "duduclaw_other_pushes",
        "Pushes that completed no answer, such as cards.",
        totals.get("other_pushes", 0),
    )
    yield webhook_metrics.histogram(
        "duduclaw_answer_seconds",
        "From an event's arrival to its answer's delivery.",
        {bound: totals.get(f"answered_within:{bound}", 0) for bound in ANSWER_BUCKETS},
        totals.get("answer_seconds", 0),
    )
    yield Gauge(
        "duduclaw_oldest_wait_seconds", "Age of the oldest ready event.", summary["oldest_wait_seconds"]
    )
    yield Gauge("duduclaw_blocked_chats", "Chats that wait for an operator.", summary["blocked_chats"])
    yield _by(
        Gauge("duduclaw_inbox_bytes", "Size of channel_ingress.db and its WAL.", labels=["file"]),
        {file: summary[f"{file}_bytes"] for file in ("db", "wal")},
    )
    down = Gauge(
        "duduclaw_runtime_down", "1 for each employee whose runtime is down.", labels=["agent", "cause"]
    )
    for one in summary["runtimes_down"]:
        down.add_metric([one["agent"], one["cause"]], 1)
    yield down
    yield _by(
        Gauge("duduclaw_account_paused", "1 for each account that is paused.", labels=["account"]),
        {one["account"]: 1 for one in summary["paused_accounts"]},
    )
    held = Gauge(
        "duduclaw_held_chats", "Chats that wait for an employee or an account.", labels=["kind", "name"]
    )
    for one in summary["holds"]:
        held.add_metric([one["kind"], one["name"]], one["waiting_chats"])
    yield held
    limited = [reading for reading in summary["quota"] if reading["limit"] is not None]
    for name, meaning in (
        ("limit", "This month's Push quota."),
        ("remaining", "What is left of that quota."),
    ):
        yield _by(
            Gauge(f"duduclaw_push_quota_{name}", meaning, labels=["account"]),
            {reading["account"]: reading[name] for reading in limited},
        )
    yield from _of_copies(summary["copies"])
    if settings := summary["settings"]:
        yield Gauge("duduclaw_paused", "Whether line_paused is set.", settings["line_paused"])


def _of_copies(rows: list[dict[str, Any]]) -> Iterator[Metric]:
    for family, key, meaning in (
        (Gauge, "healthy", "Whether the receiver of a copy keeps up."),
        (Gauge, "backlog", "Events that it has yet to accept."),
        (Gauge, "oldest_wait_seconds", "Age of the oldest of them."),
        (Counter, "delivered", "Events that it has accepted."),
        (Counter, "failed_requests", "Requests that it has not accepted."),
    ):
        values = {row["name"]: row[key] for row in rows}
        yield _by(family(f"duduclaw_copy_{key}", meaning, labels=["copy"]), values)
    missed = Counter("duduclaw_copy_missed", "Events erased before it had them.", labels=["copy", "cause"])
    for row in rows:
        for cause in ("expired", "unsent"):
            missed.add_metric([row["name"], cause], row[f"missed_{cause}"])
    yield missed


def _by(family: Counter | Gauge, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
