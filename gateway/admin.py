"""The private listener."""

from gateway import line_proxy
from gateway.http import App, make_app
from ingress.process import Birthright, Process


def private_app(given: Birthright) -> App:
    process, app = Process(given), make_app()
    line_proxy.mount(app, process)
    return app
