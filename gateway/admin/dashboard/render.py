"""Renders a page. Everything that a template prints is escaped."""

import functools
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlencode

import apsw

from gateway.admin.dashboard import plots, words
from gateway.admin.dashboard.views import Fields, Page, PageRequest
from gateway.admin.executor import RequestContext
from ingress.inbox import approvals, handovers, lifecycle
from ingress.operations import actions, passwords
from ingress.platform import clock, translations
from ingress.platform.digests import mask_ids, short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, operator_template

if TYPE_CHECKING:
    import jinja2

_KEPT = ("status", "reason", "before", "range", "next", "back")


class Address(NamedTuple):
    path: str
    query: Fields
    # Whether this is the address of a page that was kept after a form, under /forms/.
    kept: bool = False

    def url(self, **changes: object) -> str:
        query = {name: value for name, value in {**self.query, **changes}.items() if value}
        return f"{quote(self.path)}?{urlencode(query, doseq=True)}".rstrip("?")


def page(request: PageRequest, result: Page, address: Address, done: str, error: Refused | None) -> str:
    context = request.context
    user = getattr(context, "user", None)
    is_manager = user and user.may("manager")
    query = {name: [request.text(name)] for name in _KEPT if request.text(name)}
    return (
        _templates(context.language)
        .get_template(f"{result.template}.html")
        .render(
            me=user,
            pending=_pending(context) if is_manager else 0,
            waiting_for_staff=_waiting_for_staff(context) if is_manager else 0,
            csrf=request.form_token,
            once=secrets.token_hex(16),
            error=error,
            done=words.DONE.get(done),
            typed=request.text,
            back=request.back,
            here=address.url,
            # Makes a link to this page with other parameters. On a kept page, it links to the page that had
            # the form.
            link=Address(result.home if address.kept else address.path, query).url,
            **result.values,
        )
    )


def failure(language: Language, error: Refused, back: str) -> str:
    template = _templates(language).get_template("refused.html")
    return template.render(me=None, error=error, here=None, back=lambda: back)


def _pending(context: RequestContext) -> int:
    """The count in the menu. To be quick, it does not check whether each request's events have changed."""
    with suppress(Refused, apsw.Error):
        return sum(approval.status == "pending" for approval in approvals.still_open(context.inbox))
    return 0


def _waiting_for_staff(context: RequestContext) -> int:
    with suppress(Refused, apsw.Error):
        return handovers.count_waiting(context.inbox)
    return 0


@functools.cache
def _templates(language: Language) -> "jinja2.Environment":
    # Imported here, so that it takes no memory until somebody opens a page.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gateway.admin.dashboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        language=language,
        t=partial(operator_template, language),
        say=lambda phrase: phrase(language),
        now=clock.now,
        explain=partial(lifecycle.explain, language),
        words=words,
        ceiling=plots.ceiling,
        limits={"note": actions.MAX_NOTE, "receipt": actions.MAX_RECEIPT, "password": passwords.MIN_LENGTH},
    )
    environment.filters.update(
        short=short,
        process=partial(words.process, language),
        cause=partial(translations.cause, language),
        term=partial(translations.term, language),
        masked=mask_ids,
        size=words.size,
        actor=partial(words.actor, language),
        number="{:,}".format,
        duration=partial(words.duration, language),
        utc=lambda at: datetime.fromtimestamp(int(at), UTC),
    )
    return environment
