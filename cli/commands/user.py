from collections.abc import Iterator
from contextlib import contextmanager

import click

from cli.common import json_option, one_of, print_json, print_table, refuse_employee
from cli.passwords import password_option, read_password
from ingress.config.settings import Settings
from ingress.operations.users import ROLES, Users, address
from ingress.platform import instance
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import OperatorText

_RUNNING = OperatorText(
    "the service is running, so users are managed in the dashboard; if you are locked out, stop it first"
)
_DONE = OperatorText("Done: {email}")


@click.group()
def user() -> None:
    """Manage dashboard users. Once there is an Admin, changes need the service to be stopped."""


@user.command()
@click.argument("email")
@click.option("--role", type=one_of(*ROLES), default="admin", show_default=True)
@password_option
def add(email: str, role: str, password_stdin: bool) -> None:
    """Add a user. The first one is an Admin."""
    with _changing(email) as users:
        password = read_password(users.language, password_stdin)
        # Check again, because the service may have started, or an Admin been added, while we waited for the
        # password.
        _refuse_while_running(users)
        users.add(email, password, role)


@user.command()
@click.argument("email")
@password_option
def password(email: str, password_stdin: bool) -> None:
    """Set a new password, end the user's sessions and lift a lock-out."""
    with _changing(email) as users:
        password = read_password(users.language, password_stdin)
        _refuse_while_running(users)
        users.set_password(email, password)


@user.command()
@click.argument("email")
@click.argument("role", type=one_of(*ROLES))
def role(email: str, role: str) -> None:
    """Change a user's role."""
    with _changing(email) as users:
        users.set_role(email, role)


@user.command()
@click.argument("email")
def remove(email: str) -> None:
    """Remove a user."""
    with _changing(email) as users:
        users.remove(email)


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the users and their roles."""
    with Users(Home.find()) as users:
        found = users.all()
    if as_json:
        print_json({"users": [one._asdict() for one in found]})
    else:
        print_table(("email", "role"), [(one.email, one.role) for one in found])


@contextmanager
def _changing(email: str) -> Iterator[Users]:
    refuse_employee()
    home = Home.find()
    language = Settings(home).language()
    with Users(home, language) as users:
        _refuse_while_running(users)
        yield users
    click.echo(_DONE(language, email=address(email)))


def _refuse_while_running(users: Users) -> None:
    # An AI employee with a shell runs only while the service does, and must not make itself an approver.
    if instance.is_running(users.home):
        with Users(users.home) as latest:
            if latest.has_admin():
                raise Refused(_RUNNING(users.language), "service_running")
