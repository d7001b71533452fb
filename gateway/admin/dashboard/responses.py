"""Sends a page, a redirect or a file to the browser, with its cookies."""

from collections.abc import AsyncIterator
from typing import BinaryIO, NamedTuple

import falcon.asgi

from gateway.admin import guards
from gateway.admin.dashboard.views import Attachment, Redirect
from ingress.operations.sign_in import TOKEN_SECONDS
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread

SESSION, LANGUAGE, DONE = "duduclaw_session", "duduclaw_language", "duduclaw_done"
_DONE_SECONDS = 30
_CHUNK_BYTES = 256 << 10


class Html(NamedTuple):
    text: str
    error: Refused | None


def send(
    request: falcon.asgi.Request, response: falcon.asgi.Response, result: Html | Redirect | Attachment
) -> None:
    if isinstance(result, Html):
        response.content_type, response.text = falcon.MEDIA_HTML, result.text
        if result.error:
            guards.set_status(response, result.error)
        if done(request):
            set_cookie(request, response, DONE, "", 0)
    elif isinstance(result, Redirect):
        response.status, response.location = 303, result.to
        if result.token is not None:
            set_cookie(request, response, SESSION, result.token, TOKEN_SECONDS if result.token else 0)
        if result.done:
            set_cookie(request, response, DONE, result.done, _DONE_SECONDS)
    else:
        # The file comes from an employee or a customer, so the browser must never run it as our page.
        response.content_type, response.downloadable_as = "application/octet-stream", result.name
        response.stream = _chunks(result.file)


def done(request: falcon.asgi.Request) -> str:
    """The key of the last form's success message.

    It is shown only once, so a page that refreshes itself in another tab must not take it.
    """
    return "" if request.get_header("X-Refresh") else request.cookies.get(DONE, "")


def set_cookie(
    request: falcon.asgi.Request, response: falcon.asgi.Response, name: str, value: str, seconds: int
) -> None:
    # With SameSite=Lax, a user who follows a link from an alert is still signed in.
    secure = request.forwarded_scheme == "https"
    response.set_cookie(name, value, max_age=seconds or -1, path="/", secure=secure, same_site="Lax")


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await run_in_thread(file.read, _CHUNK_BYTES):
            yield chunk
