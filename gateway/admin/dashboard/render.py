"""Draws a page. Everything that a template prints is escaped."""

import functools
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import apsw

from gateway.admin.dashboard import plots, words
from gateway.admin.dashboard.visit import Page, Visit
from gateway.admin.executor import RequestContext
from ingress.inbox import approvals, lifecycle
from ingress.operations import actions, passwords
from ingress.platform import clock, translations
from ingress.platform.digests import mask_ids, short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, operator_template

if TYPE_CHECKING:
    import jinja2

_KEPT = ("status", "reason", "before", "range", "next")


def page(visit: Visit, answer: Page, path: str | None, form_token: str, error: Refused | None) -> str:
    """`path` is None when the page answers a form."""
    context = visit.context
    user = getattr(context, "user", None)
    query = {name: visit.text(name) for name in _KEPT if visit.text(name)} if path else {}

    def link(**changes: object) -> str:
        """This page, with other parameters."""
        kept = {name: value for name, value in (query | changes).items() if value}
        return f"{path or answer.home}?{urlencode(kept)}".rstrip("?")

    return (
        _templates(context.language)
        .get_template(f"{answer.template}.html")
        .render(
            me=user,
            pending=_pending(context) if user and user.may("manager") else 0,
            csrf=form_token,
            error=error,
            done=words.DONE.get(visit.text("done")),
            typed=visit.text,
            link=link,
            **answer.values,
        )
    )


def _pending(context: RequestContext) -> int:
    """For the menu, and so without checking each request against its events."""
    with suppress(Refused, apsw.Error):
        return sum(approval.status == "pending" for approval in approvals.still_open(context.inbox))
    return 0


@functools.cache
def _templates(language: Language) -> "jinja2.Environment":
    # Not loaded until somebody opens a page.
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
        number="{:,}".format,
        duration=partial(words.duration, language),
        utc=lambda at: datetime.fromtimestamp(int(at), UTC),
    )
    return environment
