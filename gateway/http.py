"""What every listener shares: the Falcon application that it starts from, and reading a bearer token."""

from typing import Any

import falcon.asgi

from ingress.platform import log

App = falcon.asgi.App[falcon.asgi.Request, falcon.asgi.Response]


def make_app() -> App:
    app: App = falcon.asgi.App()
    app.req_options.strip_url_path_trailing_slash = True
    app.add_error_handler(Exception, _fault)
    return app


def bearer_token(request: falcon.asgi.Request) -> str:
    """The token in the Authorization header. It is empty if there is none."""
    scheme, _, token = (request.auth or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _fault(
    _request: falcon.asgi.Request, response: falcon.asgi.Response | None, error: Exception, *_: Any, **__: Any
) -> None:
    # Falcon's own handler would log the exception's text, which may quote the request.
    log.failure("request_failed", error)
    if response:
        response.status = 503
        response.media = {"ok": False, "error": {"code": "internal_error", "message": "see the log"}}
