"""The part of a request that runs on a thread: the role, the form's token, the view and the drawing."""

import hmac
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

from gateway.admin.dashboard import render
from gateway.admin.dashboard.responses import Html
from gateway.admin.dashboard.routes import Route
from gateway.admin.dashboard.submissions import KeptPage
from gateway.admin.dashboard.visit import Answer, Attachment, Fields, Page, Redirect, Visit, local
from gateway.admin.executor import RequestContext
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_STALE_FORM = OperatorText("this form is not from your session: reload the page")


class Opening(NamedTuple):
    """A GET."""

    page: KeptPage
    token: str
    address: render.Address
    done: str
    came_from: str

    def answer(self, context: RequestContext) -> Html | Redirect | Attachment:
        visit, error = Visit(context, self.page.fields, self.token), self.page.error
        try:
            if self.page.role:
                context.identify(self.token)
                context.require(self.page.role, None)
            if "lang" in self.address.query:
                # The cookie has the choice now. Left in the history, it would undo a later one on Back.
                return Redirect(local(self.address.url(lang=None)))
            answer = self.page.view(visit)
        except Refused as refusal:
            if refusal.code == "unauthorized":
                return _sign_in_first(self.address.url())
            visit = visit._replace(fields={"back": [self.came_from], **visit.fields})
            answer, error = self._instead(visit, refusal), error or refusal
        if not isinstance(answer, Page):
            return answer
        return Html(render.page(visit, answer, self.address, self.done, error), error)

    def _instead(self, visit: Visit, refusal: Refused) -> Answer:
        if self.page.otherwise and refusal.code != "forbidden":
            with suppress(Refused):
                return self.page.otherwise(visit)
        return refused(visit)


class Posting(NamedTuple):
    route: Route
    fields: Fields
    token: str
    # The address of the page that the form was on.
    came_from: str

    def answer(self, context: RequestContext) -> Redirect | KeptPage:
        route, visit = self.route, Visit(context, self.fields, self.token)
        try:
            self._admit(visit)
        except Refused as refusal:
            if refusal.code == "unauthorized":
                return _sign_in_first(self.came_from)
            return KeptPage("employee", refused, {"back": [self.came_from]}, refusal)
        if route.reads_only:
            return KeptPage(route.role, route.view, self.fields, otherwise=route.form)
        try:
            answer = route.view(visit)
        except Refused as refusal:
            fields = {"back": [self.came_from], **self.fields}
            return KeptPage(route.role, route.form or refused, fields, refusal)
        if isinstance(answer, Redirect):
            return answer
        return KeptPage(route.role, lambda _: answer, self.fields)

    def _admit(self, visit: Visit) -> None:
        if self.route.role:
            visit.context.identify(self.token)
            if not hmac.compare_digest(visit.raw("csrf").encode(), visit.form_token.encode()):
                raise Refused(_STALE_FORM(visit.context.language), "cross_site")
            visit.context.require(self.route.role, self.route.audited_as)


def refused(visit: Visit) -> Answer:
    # A reader who is signed in keeps the menu, even on a page that needs no role.
    with suppress(Refused):
        visit.context.identify(visit.token)
    return Page("refused")


def _sign_in_first(back: str) -> Redirect:
    # A kept page belongs to the session that has ended.
    if back == "/" or back.startswith("/forms/"):
        return Redirect("/login")
    return Redirect(f"/login?{urlencode({'next': back})}")
