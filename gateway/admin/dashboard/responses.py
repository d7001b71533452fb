"""How an answer goes to the browser, and the cookies that go with it."""

from collections.abc import AsyncIterator
from typing import BinaryIO, NamedTuple

import falcon.asgi

from gateway.admin import guards
from gateway.admin.dashboard.visit import Attachment, Redirect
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
    request: falcon.asgi.Request, response: falcon.asgi.Response, answer: Html | Redirect | Attachment
) -> None:
    if isinstance(answer, Html):
        response.content_type, response.text = falcon.MEDIA_HTML, answer.text
        if answer.error:
            guards.set_status(response, answer.error)
        if done(request):
            set_cookie(request, response, DONE, "", 0)
    elif isinstance(answer, Redirect):
        response.status, response.location = 303, answer.to
        if answer.token is not None:
            set_cookie(request, response, SESSION, answer.token, TOKEN_SECONDS if answer.token else 0)
        if answer.done:
            set_cookie(request, response, DONE, answer.done, _DONE_SECONDS)
    else:
        # An employee wrote it, so it must never be shown as a page of ours.
        response.content_type, response.downloadable_as = "application/octet-stream", answer.name
        response.stream = _chunks(answer.file)


def done(request: falcon.asgi.Request) -> str:
    """What the last form did. It is said once, and not by a page that is refreshing in another tab."""
    return "" if request.get_header("X-Refresh") else request.cookies.get(DONE, "")


def set_cookie(
    request: falcon.asgi.Request, response: falcon.asgi.Response, name: str, value: str, seconds: int
) -> None:
    # Lax, so that a link to an event opens signed in.
    secure = request.forwarded_scheme == "https"
    response.set_cookie(name, value, max_age=seconds or -1, path="/", secure=secure, same_site="Lax")


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await run_in_thread(file.read, _CHUNK_BYTES):
            yield chunk
