"""The command line's requests."""

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.operations import approvals, resolve


def show(visit: Visit) -> Answer:
    context = visit.context
    cards = approvals.pending(context.inbox, context.language)
    for card in cards:
        if card["ingress_ids"]:
            card["first"] = resolve.find(context.inbox, context.language, card["ingress_ids"][0]).event
    return Page("approvals", home="/approvals", cards=cards)


def decide(visit: Visit) -> Answer:
    context, approve = visit.context, visit.choice("verdict", ("approve", "deny")) == "approve"
    decided = approvals.decide(context.inbox, context.settings, context.user.email, visit.text("id"), approve)
    return Redirect("/approvals", done=decided["status"])
