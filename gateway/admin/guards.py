"""Protections for the dashboard and the RPC: a body limit, security headers and a cross-site check."""

import falcon.asgi

from ingress.operations.sign_in import Throttled
from ingress.platform.errors import Refused

MAX_BODY_BYTES = 128 << 10

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser would post our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUS = {
    **dict.fromkeys(("unauthorized", "invalid_credentials"), 401),
    **dict.fromkeys(("forbidden", "cross_site"), 403),
    "not_found": 404,
    "too_large": 413,
    "throttled": 429,
    "internal_error": 503,
    **dict.fromkeys(("busy", "storage_unavailable", "inbox_unavailable", "settings_unreadable"), 503),
}


class Headers:
    async def process_request(self, _: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        response.set_headers(_HEADERS)


async def posted(request: falcon.asgi.Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """Read the body. Raises Refused if it is too large, or if another site's page sent the request."""
    site, origin = request.get_header("Sec-Fetch-Site"), request.get_header("Origin")
    # Over plain HTTP to another machine, browsers send only Origin.
    if site not in ("same-origin", "none") and (site or (origin and not _is_ours(origin, request))):
        raise Refused("this request came from another site's page", "cross_site")
    body = await request.stream.read(limit + 1)
    if max(len(body), request.content_length or 0) > limit:
        raise Refused(f"the body is over {limit >> 10} KiB", "too_large")
    return body


def set_status(response: falcon.asgi.Response, error: Refused) -> None:
    response.status = _STATUS.get(error.code, 400)
    if isinstance(error, Throttled):
        response.retry_after = error.seconds


def _is_ours(origin: str, request: falcon.asgi.Request) -> bool:
    return origin.partition("://")[2] == request.get_header("Host")
