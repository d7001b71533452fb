"""The private listener: the dashboard, the RPC, /metrics, and LINE's API for a forwarded bot.

Imports are made where they are first needed: every process inherits the supervisor's, and waits for them.
"""

from typing import TYPE_CHECKING

import falcon.asgi

from gateway.http import App, make_app
from gateway.proxy import line_api
from ingress.platform.errors import Refused
from ingress.process import Birthright, Process

if TYPE_CHECKING:
    from gateway.admin.executor import Call, Desk


class _Metrics:
    def __init__(self, desk: "Desk") -> None:
        self._desk = desk

    async def on_get(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        response.content_type = "text/plain; version=0.0.4; charset=utf-8"
        try:
            response.data = await self._desk.run(_scrape)
        except Refused as error:
            response.status, response.text = 503, str(error)


def _scrape(call: "Call") -> bytes:
    from gateway.admin import metrics

    return metrics.exposition(call)


def private_app(given: Birthright) -> App:
    process, app = Process(given), make_app()
    from gateway.admin import guards, rpc
    from gateway.admin.dashboard import site
    from gateway.admin.executor import Desks

    desks = Desks(given)
    app.add_middleware(guards.Headers())
    app.add_route("/metrics", _Metrics(desks.metrics))
    rpc.mount(app, desks)
    site.mount(app, desks)
    line_api.mount(app, process)
    return app
