"""The private listener: the dashboard, the RPC, /metrics, and LINE's API for a forwarded bot.

Heavy modules are imported inside the functions. The supervisor imports this file, so anything imported at
the top would slow its start and take memory in every process.
"""

from typing import TYPE_CHECKING

import falcon.asgi

from gateway.http import App, make_app
from gateway.proxy import line_api
from ingress.platform.errors import Refused
from ingress.process import Process, ProcessContext

if TYPE_CHECKING:
    from gateway.admin.executor import RequestContext, RequestExecutor


class _Metrics:
    def __init__(self, executor: "RequestExecutor") -> None:
        self._executor = executor

    async def on_get(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        response.content_type = "text/plain; version=0.0.4; charset=utf-8"
        try:
            response.data = await self._executor.run(_scrape)
        except Refused as error:
            response.status, response.text = 503, str(error)


def _scrape(context: "RequestContext") -> bytes:
    from gateway.admin import metrics

    return metrics.exposition(context)


def private_app(context: ProcessContext) -> App:
    process, app = Process(context), make_app()
    from gateway.admin import guards, rpc
    from gateway.admin.dashboard import site
    from gateway.admin.executor import Executors

    executors = Executors(context)
    app.add_middleware(guards.Headers())
    app.add_route("/metrics", _Metrics(executors.metrics))
    rpc.mount(app, executors)
    site.mount(app, executors, context.settings)
    line_api.mount(app, process)
    return app
