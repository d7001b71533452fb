"""The public listener: POST /webhook/line, GET /healthz, and nothing else."""

from collections.abc import Callable

import falcon.asgi

from gateway.http import App, make_app
from gateway.public.acceptance import Acceptance
from gateway.public.webhook import Webhook
from ingress.operations import health
from ingress.process import Process, ProcessContext


class Health:
    def __init__(self, problems: Callable[[], list[str]]) -> None:
        self._problems = problems

    async def on_get(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        problems = self._problems()
        response.status = 503 if problems else 200
        response.media = {"ok": not problems, "problems": problems}

    on_head = on_get


def public_app(context: ProcessContext) -> App:
    process, app = Process(context, urgent=True), make_app()
    app.add_route("/webhook/line", Webhook(Acceptance.into_inbox(process)))
    app.add_route("/healthz", Health(lambda: health.problems(process.settings, process.registry)))
    return app
