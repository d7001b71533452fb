"""Replaying events. A replay starts from its preview, and leaves out events that arrived later."""

from contextlib import suppress

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
from ingress.config.schema import Unreadable
from ingress.inbox.replays import REPLAYABLE
from ingress.operations import replay, replay_rules
from ingress.operations.replay import Wanted


def show(request: PageRequest) -> Result:
    return _page(request, preview=None)


def preview(request: PageRequest) -> Result:
    context = request.context
    params = {**_filters(request), "dry_run": True}
    return _page(request, replay.run(context.inbox, context.settings, context.user.email, params))


def start(request: PageRequest) -> Result:
    context = request.context
    # An age such as "10m" would mean other events by now, so the form holds the preview's own times.
    times = {
        name: request.whole(name, request.text(f"{name}_us")) / 1e6 for name in ("since", "until", "asked_at")
    }
    replay.run(
        context.inbox, context.settings, context.user.email, _filters(request) | times | request.order()
    )
    return Redirect("/replay", done="applied")


def cancel(request: PageRequest) -> Result:
    context = request.context
    replay.cancel(context.inbox, context.settings, context.user.email, request.text("id"))
    return Redirect("/replay", done="applied")


def _filters(request: PageRequest) -> dict[str, object]:
    return {name: request.text(name) or None for name in Wanted._fields}


def _page(request: PageRequest, preview: object) -> Page:
    view, days, accounts = request.context.settings.latest(), None, []
    # A running replay can be seen and cancelled even while config.toml cannot be read.
    with suppress(Unreadable):
        days = view.salvaged_config.channel_ingress.keep_payload_days
        accounts = [account.name for account in view.accounts.usable]
    return Page(
        "replay",
        home="/replay",
        preview=preview,
        replays=replay.recent(request.context.inbox),
        days=days,
        accounts=accounts,
        statuses=REPLAYABLE,
        skipped=replay_rules.SKIPPED,
    )
