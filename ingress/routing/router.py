"""Which employee gets a message."""

from collections.abc import Iterator

from ingress.config.access import AccessDecision
from ingress.config.accounts import Account
from ingress.config.employee import Employee
from ingress.config.settings import View


class Router:
    """For one sender, in one conversation of one account."""

    def __init__(self, view: View, account: Account, access: AccessDecision) -> None:
        self._view = view
        self._admin = access.admin
        self.named = (
            access.bound_agent,
            access.conversation_agent,
            account.agent_id,
            view.intake.default_agent,
        )

    def default(self, known: str | None = None) -> Employee | None:
        """The employee who gets a message with no @ call, or None if the route's employee does not exist.

        `known` is the employee that was found before, which saves reading every employee's file. The result
        may be an employee that takes no messages. They then wait, because nobody else may answer in its
        place.
        """
        *own, default_agent = self.named
        if employee_id := next(filter(None, own), ""):
            return self._view.employee(employee_id)
        first = self._view.employee(default_agent) if default_agent else main_employee(self._view, known)
        if first is None or first.takes_messages:
            return first
        # The main employee stands in for the default one, unless it works for another account.
        taken = {account.agent_id.casefold() for account in self._view.accounts.usable}
        stand_ins = (one for one in _mains(self._view, known) if one.id.casefold() not in taken)
        return next((one for one in stand_ins if one.takes_messages), first)

    def reachable(self, employee_id: str) -> Employee | None:
        """That employee, if this sender may call it."""
        employee = self._view.employee(employee_id)
        if employee is None or not employee.takes_messages:
            return None
        if self._admin or employee.settings.channels.public_trigger or self.default(employee_id) is employee:
            return employee
        return None


def main_employee(view: View, known: str | None = None) -> Employee | None:
    return next(_mains(view, known), None)


def _mains(view: View, known: str | None) -> Iterator[Employee]:
    # All employees are tried last. The main one may have an unreadable file, and then this raises Unreadable.
    for employee_id in [known] if known else [*view.roster.mains, *view.roster.ids]:
        if (employee := view.employee(employee_id)) and employee.is_main:
            yield employee
