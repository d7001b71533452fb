"""Asks for an Admin's approval of a command, applies it once approved, and prints the result."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cli.common import existing_home, print_json, refuse_employee
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, audit, gate, resolve
from ingress.operations.gate import Waiting
from ingress.operations.gated_commands import Command, ResolveBatch, ResolveOne
from ingress.operations.resolve import Filter
from ingress.operations.users import Users
from ingress.platform import clock, instance, log
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

_AWAITING_APPROVAL = 3
_POLL_SECONDS = 0.2

_ASKED = OperatorText(
    "Not applied yet ({events} event(s)). An Admin must approve it under Approvals in the dashboard: {id}"
)
_AGAIN = OperatorText("Then run the same command again within 30 minutes.")
_STOPPED = OperatorText("The service is stopped, and the dashboard with it.")
_NO_ADMIN = OperatorText("There is no Admin yet: run `duduclaw user add EMAIL`.")
_APPLIED = OperatorText("Applied {action}: {id} is now {status}.")


class UnloggedInbox(Inbox):
    def log(self, level: log.Level, event: str, /, **fields: object) -> None:
        """Log nothing, because the lines would go to the terminal. The audit file has the record."""


def run(
    action: str,
    what: str | Filter,
    note: str | None,
    wait: bool,
    as_json: bool,
    confirm_duplicate_risk: bool = False,
    provider_receipt: str | None = None,
) -> None:
    require_note(note)
    language = (settings := Settings(existing_home())).language()

    def command(_: Inbox) -> Command:
        order = actions.order(language, action, note, confirm_duplicate_risk, provider_receipt)
        resolve.await_settled(settings, order)
        return (
            ResolveBatch(settings, order, what)
            if isinstance(what, Filter)
            else ResolveOne(settings, order, what)
        )

    named = {"batch": what.as_typed()} if isinstance(what, Filter) else {"ingress_id": resolve.as_id(what)}
    result = pass_gate(settings, command, {"action": action, **named}, wait=wait, as_json=as_json)
    if as_json:
        print_json(result)
    else:
        _say_applied(language, result)
    if result.get("failed"):
        sys.exit(1)


def require_note(note: str | None) -> None:
    if note is None:
        raise click.UsageError("Missing option '--note'.")


def pass_gate(
    settings: Settings,
    make_command: Callable[[Inbox], Command],
    named: dict[str, Any],
    *,
    wait: bool,
    as_json: bool,
) -> dict[str, Any]:
    """Returns the result of an approved command, and exits if the approval is still to come.

    `named` says in the audit which command was refused.
    """
    started_at, language = _started_at(), settings.language()
    try:
        refuse_employee()
        with UnloggedInbox(settings.home) as inbox:
            command = make_command(inbox)
            while isinstance(result := gate.attempt(inbox, language, command, started_at), Waiting):
                _say_waiting(settings, result, err=as_json or wait)
                if not wait:
                    break
                while gate.is_undecided(inbox, result.approval_id):
                    time.sleep(_POLL_SECONDS)
    except Refused as error:
        employee_id = os.environ.get("DUDUCLAW_AGENT_ID")
        audit.refusal(settings.home, gate.AUDITED_AS, error, agent_id=employee_id, **named)
        raise
    if not isinstance(result, Waiting):
        return result
    if as_json:
        print_json(result._asdict())
    else:
        click.echo(_AGAIN(language))
    sys.exit(_AWAITING_APPROVAL)


def _started_at() -> float:
    """When this process started, by the kernel's record.

    The current time would be too late: of two commands that start together, one may finish while the other is
    still importing its modules.
    """
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]) + 1
    return clock.now() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def _say_waiting(settings: Settings, waiting: Waiting, *, err: bool) -> None:
    language = settings.language()
    click.echo(_ASKED(language, id=waiting.approval_id, events=waiting.events), err=err)
    with Users(settings.home) as users:
        if not users.has_admin():
            click.echo(_NO_ADMIN(language), err=True)
    if not instance.is_running(settings.home):
        click.echo(_STOPPED(language), err=True)


def _say_applied(language: Language, result: dict[str, Any]) -> None:
    if "ingress_id" in result:
        click.echo(_APPLIED(language, id=short(result["ingress_id"]), **result))
        return
    click.echo(", ".join(f"{name}: {len(events)}" for name, events in result.items()))
    for name in ("applied", "skipped_changed"):
        for ingress_id in result[name]:
            click.echo(f"{short(ingress_id)}  {name}")
    for failure in result["failed"]:
        click.echo(f"{short(failure['id'])}  failed: {failure['message']}")
