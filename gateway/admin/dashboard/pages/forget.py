"""Erasing one person."""

from gateway.admin.dashboard.visit import Answer, Page, Visit
from ingress.operations import forget


def show(visit: Visit) -> Answer:
    return Page("forget", home="/forget", result=None, user=visit.text("user"), note=visit.text("note"))


def apply(visit: Visit) -> Answer:
    context = visit.context
    visit.choice("confirm", ("yes",))
    result = forget.run(
        context.inbox, context.settings, context.user.email, visit.text("user"), visit.text("note")
    )
    return Page("forget", home="/forget", result=result)
