"""What `run` does for a home that is described by environment variables, as in a container."""

import os

from ingress.config import environment
from ingress.config.settings import Settings
from ingress.operations import first_run
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.home import Home

_NOTE = "# Environment variables are laid over this file. Their values are never written here.\n"


def prepare_home(home: Home) -> None:
    """Make the files that backups, `pause` and the dashboard need. They hold nothing of the environment."""
    variables = environment.of(home)
    if not variables or home.half_restored:
        return
    files, employee_id = {}, environment.EMPLOYEE_ID
    employee = home.agents / employee_id / "agent.toml"
    is_new = not first_run.has_config(home)
    if is_new:
        files[home.config] = f"{_NOTE}[general]\n"
    is_first = not first_run.has_employee(home)
    if (is_new and is_first) or (environment.sets(variables, environment.AGENT) and not employee.exists()):
        files[employee] = f'{_NOTE}[agent]\nname = "{employee_id}"\n' + (
            'role = "main"\n' if is_first else ""
        )
    first_run.write(files)
    if environment.sets(variables, environment.AGENT):
        # A mistake in a variable cannot be corrected while the service runs, so it is refused at once.
        Settings(home).latest().employee(employee_id)


def add_first_admin(settings: Settings) -> None:
    """Only while there is no Admin, so a password that was changed in the dashboard stays changed."""
    email, password = (os.environ.get(f"DUDUCLAW_ADMIN_{name}", "") for name in ("EMAIL", "PASSWORD"))
    if not (email or password):
        return
    with Users(settings.home, settings.language()) as users:
        if users.has_admin():
            return
        if not (email and password):
            raise Refused("the first Admin needs both DUDUCLAW_ADMIN_EMAIL and DUDUCLAW_ADMIN_PASSWORD")
        users.actor = "environment"
        users.add(email, settings.secret(password))
