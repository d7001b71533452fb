"""The command line's requests."""

from gateway.admin.dashboard.visit import Answer, Page, Redirect, Visit
from ingress.operations import approvals, resolve


def show(visit: Visit) -> Answer:
    call = visit.call
    cards = approvals.pending(call.inbox, call.language)
    for card in cards:
        card["first"] = resolve.find(call.inbox, call.language, card["ingress_ids"][0]).event
    return Page("approvals", home="/approvals", cards=cards)


def decide(visit: Visit) -> Answer:
    call, approve = visit.call, visit.choice("verdict", ("approve", "deny")) == "approve"
    decided = approvals.decide(call.inbox, call.settings, call.user.email, visit.text("id"), approve)
    return Redirect(f"/approvals?done={decided['status']}")
