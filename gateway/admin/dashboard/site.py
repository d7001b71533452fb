"""How a request becomes a page: the session's cookie, the role, the form's token, and the answer."""

import hmac
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, get_args
from urllib.parse import parse_qs, urlencode

import falcon.asgi

from gateway.admin import guards
from gateway.admin.dashboard import render
from gateway.admin.dashboard.routes import ROUTES, Route
from gateway.admin.dashboard.visit import Answer, Attachment, Page, Redirect, Visit
from gateway.admin.executor import Executors, RequestContext
from gateway.http import App
from ingress.operations.sign_in import TOKEN_SECONDS
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import Language, OperatorText

_SESSION, _LANGUAGE = "duduclaw_session", "duduclaw_language"
_LANGUAGES: dict[str | None, Language] = {language: language for language in get_args(Language)}
_YEAR = 365 * 86400
_CHUNK_BYTES = 256 << 10
_STALE_FORM = OperatorText("this form is not from your session: reload the page")


class _Html(NamedTuple):
    text: str
    error: Refused | None


class _Resource:
    def __init__(self, executors: Executors, routes: dict[str, Route]) -> None:
        self._executors, self._routes = executors, routes
        for method in routes:
            setattr(self, f"on_{method.lower()}", self._respond)

    async def _respond(
        self, request: falcon.asgi.Request, response: falcon.asgi.Response, **named: str
    ) -> None:
        route, token = self._routes[request.method], request.cookies.get(_SESSION, "")
        if language := _LANGUAGES.get(request.get_param("lang")):
            _set_cookie(request, response, _LANGUAGE, language, _YEAR)
        language = language or _LANGUAGES.get(request.cookies.get(_LANGUAGE))
        executor = self._executors.passwords if route.hashes else self._executors.operators
        try:
            posting = request.method == "POST"
            sent = (
                (await guards.posted(request)).decode(errors="replace") if posting else request.query_string
            )
            work = _Work(route, sent, named, token, None if posting else request.path)
            answer = await executor.run(work.answer, language)
        except Refused as error:
            # No thread may be free to draw a page.
            guards.set_status(response, error)
            response.content_type, response.text = falcon.MEDIA_TEXT, str(error)
        else:
            _send(request, response, answer)


class _Work(NamedTuple):
    """The part that runs on a thread."""

    route: Route
    sent: str
    named: dict[str, str]
    token: str
    # None for a form that was posted.
    path: str | None

    def answer(self, context: RequestContext) -> _Html | Redirect | Attachment:
        fields = parse_qs(self.sent) | {name: [value] for name, value in self.named.items()}
        visit, error = Visit(context, fields, self.token), None
        try:
            answer = self._admitted(visit)
        except Refused as refusal:
            if refusal.code == "unauthorized":
                back = f"{self.path}?{self.sent}".rstrip("?") if self.path else "/"
                return Redirect("/login" if back == "/" else f"/login?{urlencode({'next': back})}")
            answer, error = self._again(visit, refusal), refusal
        if not isinstance(answer, Page):
            return answer
        return _Html(render.page(visit, answer, self.path, _form_token(self.token), error), error)

    def _admitted(self, visit: Visit) -> Answer:
        context = visit.context
        if self.route.role:
            context.identify(self.token)
            expected = _form_token(self.token).encode()
            if not self.path and not hmac.compare_digest(visit.raw("csrf").encode(), expected):
                raise Refused(_STALE_FORM(context.language), "cross_site")
            context.require(self.route.role, self.route.audited_as)
        return self.route.view(visit)

    def _again(self, visit: Visit, refusal: Refused) -> Answer:
        """The page that the form was on, to show the refusal above it."""
        if self.route.form and refusal.code not in ("forbidden", "cross_site"):
            with suppress(Refused):
                return self.route.form(visit)
        return Page("refused")


def _form_token(token: str) -> str:
    return digest("csrf", token)


def _send(
    request: falcon.asgi.Request, response: falcon.asgi.Response, answer: _Html | Redirect | Attachment
) -> None:
    if isinstance(answer, _Html):
        response.content_type, response.text = falcon.MEDIA_HTML, answer.text
        if answer.error:
            guards.set_status(response, answer.error)
    elif isinstance(answer, Redirect):
        response.status, response.location = 303, answer.to
        if answer.token is not None:
            _set_cookie(request, response, _SESSION, answer.token, TOKEN_SECONDS if answer.token else 0)
    else:
        # An employee wrote it, so it must never be shown as a page of ours.
        response.content_type, response.downloadable_as = "application/octet-stream", answer.name
        response.stream = _chunks(answer.file)


def _set_cookie(
    request: falcon.asgi.Request, response: falcon.asgi.Response, name: str, value: str, seconds: int
) -> None:
    # Lax, so that a link to an event opens signed in.
    secure = request.forwarded_scheme == "https"
    response.set_cookie(name, value, max_age=seconds or -1, path="/", secure=secure, same_site="Lax")


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await run_in_thread(file.read, _CHUNK_BYTES):
            yield chunk


def mount(app: App, executors: Executors) -> None:
    paths: dict[str, dict[str, Route]] = {}
    for where, route in ROUTES.items():
        method, path = where.split()
        paths.setdefault(path, {})[method] = route
    for path, routes in paths.items():
        app.add_route(path, _Resource(executors, routes))
    app.add_static_route("/static", Path(__file__).with_name("static"))
