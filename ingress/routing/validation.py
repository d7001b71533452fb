"""Whether the settings, taken together, can get a message to an employee."""

from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.routing.router import main_employee


def check(view: View) -> None:
    """Raises Unreadable."""
    default_agent = view.config.general.default_agent
    accounts, trouble = view.accounts.usable, view.accounts.trouble
    if trouble or not accounts:
        raise trouble or Unreadable("config.toml has no LINE credentials")
    for named in sorted(
        {default_agent, *(account.agent_id for account in accounts), *view.access.agents} - {""}
    ):
        if view.employee(named) is None:
            raise Unreadable(f"the settings route to {named}, and there is no agents/{named}/agent.toml")
    if not (default_agent or all(account.agent_id for account in accounts) or main_employee(view)):
        raise Unreadable('no employee takes messages: set default_agent, or give one role = "main"')
