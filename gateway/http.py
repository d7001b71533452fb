"""What both listeners' applications share."""

from typing import Any

import falcon.asgi

from ingress.platform import log

App = falcon.asgi.App[falcon.asgi.Request, falcon.asgi.Response]


def make_app() -> App:
    app: App = falcon.asgi.App()
    app.req_options.strip_url_path_trailing_slash = True
    app.add_error_handler(Exception, _fault)
    return app


async def _fault(
    _request: falcon.asgi.Request, response: falcon.asgi.Response | None, error: Exception, *_: Any, **__: Any
) -> None:
    # Falcon's own handler would log the exception's text, which may quote the request.
    log.failure("request_failed", error)
    if response:
        response.status = 503
        response.media = {"ok": False, "error": {"code": "internal_error", "message": "see the log"}}
