"""The private listener: the dashboard, the RPC, /metrics, and LINE's API for a forwarded bot.

The supervisor imports this file before it forks. What the listener always needs is imported at the top, since
an import after the fork also copies the many shared pages that it touches. The rest waits for its first use.
"""

import falcon.asgi

from gateway.admin import guards, rpc
from gateway.admin.dashboard import site
from gateway.admin.executor import Executors, RequestContext, RequestExecutor
from gateway.http import App, make_app
from gateway.proxy import line_api
from ingress.platform.errors import Refused
from ingress.process import Process, ProcessContext


class _Metrics:
    def __init__(self, executor: RequestExecutor) -> None:
        self._executor = executor

    async def on_get(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        response.content_type = "text/plain; version=0.0.4; charset=utf-8"
        try:
            response.data = await self._executor.run(_scrape)
        except Refused as error:
            response.status, response.text = 503, str(error)


def _scrape(context: RequestContext) -> bytes:
    from gateway.admin import metrics

    return metrics.exposition(context)


def private_app(context: ProcessContext) -> App:
    process, app = Process(context), make_app()
    executors = Executors(context)
    app.add_middleware(guards.Headers())
    app.add_route("/metrics", _Metrics(executors.metrics))
    rpc.mount(app, executors)
    site.mount(app, executors, context.settings)
    line_api.mount(app, process)
    return app
