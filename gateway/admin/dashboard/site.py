"""Connects the routes to Falcon. A form is answered with a redirect, and an error with a readable page."""

from collections.abc import Awaitable
from functools import partial
from pathlib import Path
from typing import Any, get_args
from urllib.parse import parse_qs, urlsplit

import falcon
from falcon.asgi import Request, Response

from gateway.admin import guards
from gateway.admin.dashboard import render, responses
from gateway.admin.dashboard.handling import GetRequest, PostRequest
from gateway.admin.dashboard.responses import LANGUAGE, SESSION, Html
from gateway.admin.dashboard.routes import ROUTES, Route
from gateway.admin.dashboard.submissions import KeptPage, Submissions
from gateway.admin.dashboard.views import Attachment, Fields, PageRequest, Redirect, Result, local
from gateway.admin.executor import Executors
from gateway.http import App
from ingress.config.settings import Settings
from ingress.platform import log
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import Language, OperatorText

_LANGUAGES: dict[str | None, Language] = {language: language for language in get_args(Language)}
_YEAR = 365 * 86400
_FAULT = OperatorText("something went wrong in the service: see its log")
_NOT_KEPT = OperatorText("this page showed the answer to a form, and is no longer kept")


class _Site:
    def __init__(self, executors: Executors, settings: Settings) -> None:
        self._executors, self._settings = executors, settings
        self._submissions = Submissions()

    async def get(self, route: Route, request: Request, response: Response, **named: str) -> None:
        page = KeptPage(route.role, route.view, _fields(request.query_string, named))
        await self._respond(request, response, self._open(request, page))

    async def post(self, route: Route, request: Request, response: Response, **named: str) -> None:
        await self._respond(request, response, self._submit(request, route, named))

    async def on_get(self, request: Request, response: Response, key: str) -> None:
        page = self._submissions.page(request.cookies.get(SESSION, ""), key)
        opening = self._open(request, page or KeptPage("employee", _not_kept, {}), kept=True)
        await self._respond(request, response, opening)

    async def no_route(
        self, request: Request, response: Response | None, error: Exception, *_: Any, **__: Any
    ) -> None:
        # A bot or a script uses this listener too, and gets the ordinary error.
        if not response or "text/html" not in request.accept:
            raise error
        await self._respond(request, response, self._open(request, KeptPage(None, _not_found, {})))

    async def _open(
        self, request: Request, page: KeptPage, kept: bool = False
    ) -> Html | Redirect | Attachment:
        address = render.Address(request.path, parse_qs(request.query_string), kept)
        opening = GetRequest(
            page, request.cookies.get(SESSION, ""), address, responses.done(request), _came_from(request)
        )
        return await self._executors.operators.run(opening.handle, _language(request))

    async def _submit(self, request: Request, route: Route, named: dict[str, str]) -> Redirect:
        body = (await guards.posted(request, route.max_bytes)).decode(errors="replace")
        posting = PostRequest(
            route, _fields(body, named), request.cookies.get(SESSION, ""), _came_from(request)
        )
        executor = self._executors.passwords if route.hashes_password else self._executors.operators

        async def submit() -> Redirect:
            result = await executor.run(posting.handle, _language(request))
            return result if isinstance(result, Redirect) else self._submissions.keep(posting.token, result)

        if "once" in posting.fields:
            return await self._submissions.once(request.path, body, submit)
        return await submit()

    async def _respond(
        self, request: Request, response: Response, pending: Awaitable[Html | Redirect | Attachment]
    ) -> None:
        if chosen := _LANGUAGES.get(request.get_param("lang")):
            responses.set_cookie(request, response, LANGUAGE, chosen, _YEAR)
        try:
            result = await pending
        except Exception as error:
            result = await run_in_thread(self._failure, request, error)
        responses.send(request, response, result)

    def _failure(self, request: Request, error: Exception) -> Html:
        """The error page. It does not use the databases, because they may be the cause of the error."""
        language = _language(request) or self._settings.language()
        if not isinstance(error, Refused):
            log.failure("request_failed", error)
            error = Refused(_FAULT(language), "internal_error")
        return Html(render.failure(language, error, _came_from(request)), error)


class _Resource:
    """Falcon finds a path's methods among the attributes of an object."""


def _fields(sent: str, named: dict[str, str]) -> Fields:
    return parse_qs(sent) | {name: [value] for name, value in named.items()}


def _language(request: Request) -> Language | None:
    return _LANGUAGES.get(request.get_param("lang")) or _LANGUAGES.get(request.cookies.get(LANGUAGE))


def _came_from(request: Request) -> str:
    try:
        return local(urlsplit(request.referer or "")._replace(scheme="", netloc="").geturl())
    except ValueError:
        return "/"


def _not_found(request: PageRequest) -> Result:
    raise request.not_found()


def _not_kept(request: PageRequest) -> Result:
    raise Refused(_NOT_KEPT(request.context.language), "not_found")


def mount(app: App, executors: Executors, settings: Settings) -> None:
    site = _Site(executors, settings)
    resources: dict[str, _Resource] = {}
    for where, route in ROUTES.items():
        method, path = where.split()
        responder = partial(site.post if method == "POST" else site.get, route)
        setattr(resources.setdefault(path, _Resource()), f"on_{method.lower()}", responder)
    for path, resource in resources.items():
        app.add_route(path, resource)
    app.add_route("/forms/{key}", site)
    app.add_static_route("/static", Path(__file__).with_name("static"))
    for kind in (falcon.HTTPNotFound, falcon.HTTPMethodNotAllowed):
        app.add_error_handler(kind, site.no_route)
