"""Replaying events. A replay starts only from its preview, and takes nothing newer than that."""

from contextlib import suppress

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.config.schema import Unreadable
from ingress.inbox.replays import REPLAYABLE
from ingress.operations import replay
from ingress.operations.replay import Wanted


def show(visit: Visit) -> Answer:
    return _page(visit, preview=None)


def preview(visit: Visit) -> Answer:
    context = visit.context
    params = {**_filters(visit), "dry_run": True}
    return _page(visit, replay.run(context.inbox, context.settings, context.user.email, params))


def start(visit: Visit) -> Answer:
    context = visit.context
    # An age such as "10m" would mean other events by now, so the form holds the preview's own times.
    times = {
        name: visit.whole(name, visit.text(f"{name}_us")) / 1e6 for name in ("since", "until", "asked_at")
    }
    replay.run(context.inbox, context.settings, context.user.email, _filters(visit) | times | visit.order())
    return Redirect("/replay", done="applied")


def cancel(visit: Visit) -> Answer:
    context = visit.context
    replay.cancel(context.inbox, context.settings, context.user.email, visit.text("id"))
    return Redirect("/replay", done="applied")


def _filters(visit: Visit) -> dict[str, object]:
    return {name: visit.text(name) or None for name in Wanted._fields}


def _page(visit: Visit, preview: object) -> Page:
    view, days, accounts = visit.context.settings.latest(), None, []
    # A running replay can be seen and cancelled even while config.toml cannot be read.
    with suppress(Unreadable):
        days = view.salvaged_config.channel_ingress.keep_payload_days
        accounts = [account.name for account in view.accounts.usable]
    return Page(
        "replay",
        home="/replay",
        preview=preview,
        replays=replay.recent(visit.context.inbox),
        days=days,
        accounts=accounts,
        statuses=REPLAYABLE,
    )
