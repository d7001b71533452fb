"""Erasing one person."""

from gateway.admin.dashboard.views import Page, PageRequest, Result
from ingress.operations import forget


def show(request: PageRequest) -> Result:
    return Page("forget", home="/forget", result=None, user=request.text("user"), note=request.text("note"))


def apply(request: PageRequest) -> Result:
    context = request.context
    request.choice("confirm", ("yes",))
    result = forget.run(
        context.inbox, context.settings, context.user.email, request.text("user"), request.text("note")
    )
    return Page("forget", home="/forget", result=result)
