"""Approving or denying the changes that were requested on the command line."""

from typing import Any

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
from ingress.inbox import lookup
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, reports


def show(request: PageRequest) -> Result:
    inbox, language = request.context.inbox, request.context.language
    pending, unspent = (
        [_with_event(inbox, card) for card in cards(inbox, language)]
        for cards in (approvals.pending, approvals.unspent)
    )
    return Page("approvals", home="/approvals", pending_cards=pending, unspent=unspent)


def show_one(request: PageRequest) -> Result:
    context = request.context
    card = approvals.card(
        approvals.find(context.inbox, context.language, request.text("id")), context.language
    )
    events = reports.described(context.inbox, context.settings, _events(context.inbox, card["ingress_ids"]))
    return Page("approval", home="/approvals", card=_with_event(context.inbox, card), events=events)


def decide(request: PageRequest) -> Result:
    context, decision = request.context, request.choice("decision", ("approve", "deny", "revoke"))
    admin, approval_id = context.user.email, request.text("id")
    if decision == "revoke":
        approvals.revoke(context.inbox, context.settings, admin, approval_id)
    else:
        approvals.decide(context.inbox, context.settings, admin, approval_id, decision == "approve")
    # The list is not shown again, because the next request's button would then be under the mouse pointer.
    return Redirect(f"/approvals/{approval_id}")


def _with_event(inbox: Inbox, card: dict[str, Any]) -> dict[str, Any]:
    """The state and the cause are shown only for a single event, since those of a batch may differ."""
    ids = card["ingress_ids"]
    return card | {"event": next(iter(_events(inbox, ids)), None) if len(ids) == 1 else None}


def _events(inbox: Inbox, ids: list[str]) -> list[Event]:
    return [stored.event for one in ids for stored in lookup.with_prefix(inbox, one)]
