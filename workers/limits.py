"""Budgets and the per-sender cap, checked before a model's turn."""

from typing import NamedTuple

from ingress.config import messages
from ingress.inbox import alert_queue, throttles, usage
from ingress.inbox.lifecycle import Reason
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from workers.jobs import Request


class Refusal(NamedTuple):
    reason: Reason
    notice: messages.NoticeText


_BUDGET = Refusal(Reason.BUDGET_EXCEEDED, messages.BUDGET_EXCEEDED)
_RATE = Refusal(Reason.SENDER_RATE_LIMITED, messages.RATE_LIMITED)


def refusal(inbox: Inbox, request: Request) -> Refusal | None:
    employee = request.grant.employee
    if not employee.is_model:
        return None
    if usage.is_over_budget(inbox, employee, request.grant.view.config.general.zone):
        if employee.settings.budget.hard_stop:
            return _BUDGET
        if throttles.allow(inbox, DAY, "over_budget", employee.id):
            alert_queue.add(inbox, "channel_ingress_budget", Reason.BUDGET_EXCEEDED, request.event.seq)
    cap = request.grant.view.config.channel_ingress.sender_turns_per_hour
    # A later run is not counted, because somebody has already consented to it.
    if cap and not request.event.run_action and not usage.count_turn(inbox, request.event, cap):
        return _RATE
    return None
