"""The optional third listener: LINE's API for a forwarded bot, and nothing else."""

from gateway.http import App, make_app
from gateway.proxy import line_api
from ingress.process import Process, ProcessContext


def proxy_app(context: ProcessContext) -> App:
    app = make_app()
    line_api.mount(app, Process(context))
    return app
