"""Budgets and the per-sender cap, checked before a model's turn."""

from typing import NamedTuple

from ingress.config.employee import Employee
from ingress.inbox import alert_queue, marks, usage
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import ChatText
from workers.job import Job


class Refusal(NamedTuple):
    reason: str
    notice: ChatText


_BUDGET = Refusal(
    "budget_exceeded",
    ChatText("This AI employee has used up its budget, and cannot answer for now."),
)
_RATE = Refusal(
    "sender_rate_limited",
    ChatText("You have sent too many messages this hour. Please try again later."),
)


def refusal(inbox: Inbox, job: Job) -> Refusal | None:
    employee = job.grant.employee
    if not employee.is_model:
        return None
    if _over_budget(inbox, employee):
        if employee.settings.budget.hard_stop:
            return _BUDGET
        if marks.throttle(inbox, DAY, "over_budget", employee.id):
            alert_queue.add(inbox, "channel_ingress_budget", "budget_exceeded", job.event.seq)
    cap = job.grant.view.config.channel_ingress.sender_turns_per_hour
    # A later run has somebody's consent already.
    if cap and not job.event.run_action and not usage.count_turn(inbox, job.event, cap):
        return _RATE
    return None


def _over_budget(inbox: Inbox, employee: Employee) -> bool:
    budget = employee.settings.budget
    limits = ((budget.daily_cap_cents, usage.today), (budget.monthly_limit_cents, usage.this_month))
    return any(limit and used(inbox, employee.id).cents >= limit for limit, used in limits)
