"""The listeners of `duduclaw edge`: the webhook and /healthz in public, and /metrics in private."""

from collections.abc import Iterator

import falcon.asgi
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway import webhook_metrics
from gateway.edge.batches import Batches
from gateway.edge.expiry import keep_expiring
from gateway.http import App, make_app
from gateway.public.acceptance import Acceptance
from gateway.public.app import Health
from gateway.public.webhook import Webhook
from ingress.config.schema import Unreadable
from ingress.platform.tasks import spawn
from ingress.process import ProcessContext


def public_app(context: ProcessContext) -> App:
    app, batches = make_app(), Batches(context)
    spawn(batches.run())
    spawn(keep_expiring(context))
    app.add_route("/webhook/line", Webhook(Acceptance(context.settings, context.entry, batches.store)))
    app.add_route("/healthz", Health(lambda: _problems(context)))
    context.entry.register()
    return app


def private_app(context: ProcessContext) -> App:
    app = make_app()
    app.add_route("/metrics", _Metrics(context))
    context.entry.register()
    return app


def _problems(context: ProcessContext) -> list[str]:
    webhook = context.registry.entries["webhook"]
    found = [] if webhook.alive and webhook["edge_connected"] else ["edge_unreachable"]
    try:
        view = context.settings.latest()
        if not view.intake.enabled:
            found.append("line_disabled")
        if not view.accounts.any_usable:
            found.append("no_credentials")
    except Unreadable:
        found.append("settings_unreadable")
    return found


class _Metrics(Collector):
    def __init__(self, context: ProcessContext) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        yield from webhook_metrics.collect(self._context.registry)
        yield GaugeMetricFamily("duduclaw_healthy", "What /healthz says.", not _problems(self._context))

    async def on_get(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        response.content_type, response.data = CONTENT_TYPE_LATEST, generate_latest(self)
