"""Whether the settings, taken together, can get a message to an employee."""

from collections.abc import Callable, Iterator
from functools import partial

from ingress.config.schema import Mistake, Unreadable
from ingress.config.settings import View
from ingress.config.watched import Unsettled
from ingress.routing.router import main_employee

_MAIN = "main employee"


def check(view: View) -> None:
    """Raises Unreadable."""
    for mistake in mistakes(view):
        raise mistake


def mistakes(view: View) -> Iterator[Mistake]:
    """Raises Unreadable if config.toml is not TOML, or if a file has just changed."""
    if in_config := _mistake_in("config.toml", lambda: view.config):
        yield in_config
    elif in_copies := _mistake_in("copies", lambda: view.copies):
        yield in_copies
    for trouble in view.accounts.mistakes:
        if not isinstance(trouble, Mistake):
            raise trouble
        yield trouble
    accounts, default_agent = view.accounts.usable, view.intake.default_agent
    if not (accounts or view.accounts.mistakes):
        yield Mistake("credentials", "config.toml has no LINE credentials")
    named = {default_agent, *(account.agent_id for account in accounts)}
    if in_access := _mistake_in("access.toml", lambda: named.update(view.access.agents)):
        yield in_access
    for employee_id in sorted(named - {""}):
        if mistake := _mistake_in(f"employee {employee_id}", partial(_require, view, employee_id)):
            yield mistake
    needs_main = not (default_agent or all(account.agent_id for account in accounts))
    if needs_main and (mistake := _mistake_in(_MAIN, partial(_require_main, view))):
        yield mistake


def missing_employee(named: str) -> Mistake:
    return Mistake(
        f"employee {named}", f"the settings route to {named}, and there is no agents/{named}/agent.toml"
    )


def no_main_employee() -> Mistake:
    return Mistake(_MAIN, 'no employee takes messages: set default_agent, or give one role = "main"')


def _require(view: View, employee_id: str) -> None:
    if view.employee(employee_id) is None:
        raise missing_employee(employee_id)


def _require_main(view: View) -> None:
    if main_employee(view) is None:
        raise no_main_employee()


def _mistake_in(subject: str, read: Callable[[], object]) -> Mistake | None:
    try:
        read()
    except Unsettled:
        raise
    except Unreadable as error:
        return Mistake(subject, str(error))
    return None
