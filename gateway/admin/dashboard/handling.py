"""The part of a request that runs on a thread: check the role and the CSRF token, call the view, render."""

import hmac
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

from gateway.admin.dashboard import render
from gateway.admin.dashboard.responses import Html
from gateway.admin.dashboard.routes import Route
from gateway.admin.dashboard.submissions import KeptPage
from gateway.admin.dashboard.views import Attachment, Fields, Page, PageRequest, Redirect, Result, local
from gateway.admin.executor import RequestContext
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_STALE_FORM = OperatorText("this form is not from your session: reload the page")


class GetRequest(NamedTuple):
    """A GET request, or the display of a page that was kept after a form."""

    page: KeptPage
    token: str
    address: render.Address
    done: str
    came_from: str

    def handle(self, context: RequestContext) -> Html | Redirect | Attachment:
        request, error = PageRequest(context, self.page.fields, self.token), self.page.error
        try:
            if self.page.role:
                context.identify(self.token)
                context.require(self.page.role, None)
            if "lang" in self.address.query:
                # The language is now in a cookie. If it also stayed in the URL, the browser's Back button
                # would undo a later choice.
                return Redirect(local(self.address.url(lang=None)))
            result = self.page.view(request)
        except Refused as refusal:
            if refusal.code == "unauthorized":
                return _sign_in_first(self.address.url())
            request = request._replace(fields={"back": [self.came_from], **request.fields})
            result, error = self._fallback(request, refusal), error or refusal
        if not isinstance(result, Page):
            return result
        return Html(render.page(request, result, self.address, self.done, error), error)

    def _fallback(self, request: PageRequest, refusal: Refused) -> Result:
        if self.page.otherwise and refusal.code != "forbidden":
            with suppress(Refused):
                return self.page.otherwise(request)
        return refused(request)


class PostRequest(NamedTuple):
    """A submitted form."""

    route: Route
    fields: Fields
    token: str
    # The address of the page that the form was on.
    came_from: str

    def handle(self, context: RequestContext) -> Redirect | KeptPage:
        route, request = self.route, PageRequest(context, self.fields, self.token)
        try:
            self._authorize(request)
        except Refused as refusal:
            if refusal.code == "unauthorized":
                return _sign_in_first(self.came_from)
            return KeptPage("employee", refused, {"back": [self.came_from]}, refusal)
        if route.reads_only:
            return KeptPage(route.role, route.view, self.fields, otherwise=route.form)
        try:
            result = route.view(request)
        except Refused as refusal:
            fields = {"back": [self.came_from], **self.fields}
            return KeptPage(route.role, route.form or refused, fields, refusal)
        if isinstance(result, Redirect):
            return result
        return KeptPage(route.role, lambda _: result, self.fields)

    def _authorize(self, request: PageRequest) -> None:
        if self.route.role:
            request.context.identify(self.token)
            if not hmac.compare_digest(request.raw("csrf").encode(), request.form_token.encode()):
                raise Refused(_STALE_FORM(request.context.language), "cross_site")
            request.context.require(self.route.role, self.route.audited_as)


def refused(request: PageRequest) -> Result:
    # A reader who is signed in keeps the menu, even on a page that needs no role.
    with suppress(Refused):
        request.context.identify(request.token)
    return Page("refused")


def _sign_in_first(back: str) -> Redirect:
    # A page under /forms/ belongs to the session that has ended, so the user cannot return to it.
    if back == "/" or back.startswith("/forms/"):
        return Redirect("/login")
    return Redirect(f"/login?{urlencode({'next': back})}")
