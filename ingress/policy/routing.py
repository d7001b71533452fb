"""Which employee gets a message."""

from ingress.policy.access import Standing
from ingress.policy.accounts import Account
from ingress.policy.employee import Employee
from ingress.policy.settings import View


class Router:
    """For one sender, in one conversation of one account."""

    def __init__(self, view: View, account: Account, standing: Standing) -> None:
        self._view = view
        self._admin = standing.admin
        self.named = (
            standing.bound_agent,
            standing.conversation_agent,
            account.agent_id,
            view.intake.default_agent,
        )

    def default(self, known: str | None = None) -> Employee | None:
        """The employee without an @ call. `known` is who it was before, which spares reading everyone.

        One that takes no messages is passed over. One that does not exist is a removed route, or a typing
        mistake, and somebody else must not answer in its place.
        """
        for employee_id in filter(None, self.named):
            employee = self._view.employee(employee_id)
            if employee is None or employee.takes_messages:
                return employee
        return main_employee(self._view, known)

    def reachable(self, employee_id: str) -> Employee | None:
        """That employee, if this sender may call it."""
        employee = self._view.employee(employee_id)
        if employee is None or not employee.takes_messages:
            return None
        if self._admin or employee.settings.channels.public_trigger or self.default(employee_id) is employee:
            return employee
        return None


def main_employee(view: View, known: str | None = None) -> Employee | None:
    # Everyone, as a last resort: it may be an employee whose file cannot be read, and then this raises.
    for employee_id in [known] if known else [*view.roster.mains, *view.roster.ids]:
        employee = view.employee(employee_id)
        if employee and employee.is_main and employee.takes_messages:
            return employee
    return None
