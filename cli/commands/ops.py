"""`duduclaw ops channel-ingress`: looking at events, and resolving them with an Admin's approval."""

from collections.abc import Callable
from typing import Any

import click

from cli import ops_approval, ops_replay, ops_tables
from cli.common import existing_home, json_option, one_of, print_json
from ingress.config.settings import Settings
from ingress.inbox.lifecycle import PARKED, Status
from ingress.inbox.replays import REPLAYABLE
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, paging, reports
from ingress.operations.replay import Wanted
from ingress.operations.resolve import DEFAULT_BATCH, MAX_BATCH, batch_filter

_id = click.argument("ingress_id")
_reason = click.option("--reason", metavar="CODE", help="Only events with this reason code.")
_receipt = click.option("--provider-receipt", metavar="ID", help="The LINE request id that you checked.")
_confirm = click.option(
    "--confirm-duplicate-risk",
    is_flag=True,
    help="Accept that the user may be answered twice, or tools run twice.",
)


def _period(command: Callable[..., None]) -> Callable[..., None]:
    times = "A time such as 2026-03-01T09:30, or an age such as 10m, 1h or 3d."
    since = click.option("--since", metavar="TIME", help=f"Only events received since then. {times}")
    until = click.option("--until", metavar="TIME", help="Only events received before then.")
    account = click.option("--account", metavar="NAME", help="Only events of this account in config.toml.")
    return since(until(account(command)))


def _gated(command: Callable[..., None]) -> Callable[..., None]:
    note = click.option("--note", help="Why. It is shown to the Admin, and kept.  [required]")
    wait = click.option("--wait", is_flag=True, help="Wait for the Admin's decision, and apply it.")
    return note(wait(json_option(command)))


@click.group()
def ops() -> None:
    """Look at the inbox, and resolve what waits for a person."""


@ops.group("channel-ingress")
def channel_ingress() -> None:
    """The LINE inbox. INGRESS_ID is an event's id, or its first 12 characters or more.

    A change is first only requested (exit status 3). Once an Admin has approved it in the dashboard,
    run the same command again within 30 minutes.
    """


@channel_ingress.command("list")
@click.option(
    "--status",
    type=one_of(*map(str, Status)),
    help="Only events in this state.",
)
@_reason
@_period
@click.option(
    "--before-seq", type=click.IntRange(0, paging.NEWEST), metavar="SEQ", help="The page before this seq."
)
@click.option("--limit", type=click.IntRange(1, reports.PAGE), default=reports.PAGE, show_default=True)
@json_option
def list_events(as_json: bool, **filters: Any) -> None:
    """List events, newest first."""
    with Inbox(home := existing_home(), read_only=True) as inbox:
        report = reports.list_events(inbox, settings := Settings(home), **filters)
    if as_json:
        print_json(report)
    else:
        ops_tables.print_page(settings.language(), report)


@channel_ingress.command()
@_id
@click.option(
    "--payload", is_flag=True, help="Print the event itself, and a bot's response. Needs an approval."
)
@click.option("--note", help="With --payload: why. It is shown to the Admin.")
@click.option("--wait", is_flag=True, help="With --payload: wait for the Admin's decision.")
@json_option
def show(ingress_id: str, payload: bool, note: str | None, wait: bool, as_json: bool) -> None:
    """Show what happened to one event, and what can be done."""
    if payload:
        ops_replay.show_payload(ingress_id, note, wait, as_json)
        return
    with Inbox(home := existing_home(), read_only=True) as inbox:
        report = reports.inspect(inbox, settings := Settings(home), ingress_id)
    if as_json:
        print_json(report)
    else:
        ops_tables.print_event_details(settings.language(), report)


@channel_ingress.command()
@_id
@click.option("--retry", is_flag=True, help="Put it back in line instead. Only for an event that never ran.")
@_receipt
@_gated
def resolve(ingress_id: str, retry: bool, **options: Any) -> None:
    """Close an event and erase its text, or retry it."""
    ops_approval.run("retry" if retry else "close", ingress_id, **options)


@channel_ingress.command()
@_id
@_confirm
@_receipt
@_gated
def rerun(ingress_id: str, **options: Any) -> None:
    """Run again the turn of an event that may have run."""
    ops_approval.run("rerun", ingress_id, **options)


@channel_ingress.command()
@_id
@_confirm
@_receipt
@_gated
def resend(ingress_id: str, **options: Any) -> None:
    """Send an event's saved answer, with no new turn."""
    ops_approval.run("resend", ingress_id, **options)


@channel_ingress.command()
@_id
@_confirm
@_receipt
@_gated
def release(ingress_id: str, **options: Any) -> None:
    """Run under today's settings an event whose snapshot has changed."""
    ops_approval.run("release", ingress_id, **options)


@channel_ingress.command()
@click.option("--action", type=one_of(*actions.ACTIONS), required=True)
@click.option("--status", type=one_of(*map(str, PARKED)), required=True)
@_reason
@_period
@click.option("--limit", type=click.IntRange(1, MAX_BATCH), default=DEFAULT_BATCH, show_default=True)
@click.option("--dry-run", is_flag=True, help="Only show which events it would take. Needs no note.")
@_confirm
@_gated
def batch(action: str, status: str, reason: str | None, limit: int, dry_run: bool, **options: Any) -> None:
    """Resolve the oldest events of one state, under one approval."""
    language = (settings := Settings(existing_home())).language()
    period = {name: options.pop(name) for name in ("since", "until", "account")}
    wanted = batch_filter(language, status, reason, limit)._replace(**period)
    if not dry_run:
        ops_approval.run(action, wanted, **options)
        return
    order = actions.order(language, action, "dry run", options["confirm_duplicate_risk"])
    with Inbox(settings.home, read_only=True) as inbox:
        report = reports.preview(inbox, settings, order, wanted)
    if options["as_json"]:
        print_json(report)
    else:
        ops_tables.print_preview(language, action, report)


@channel_ingress.command()
@_period
@click.option(
    "--status",
    type=one_of(*map(str, REPLAYABLE)),
    help="Only events in this state.",
)
@_reason
@click.option("--dry-run", is_flag=True, help="Only say what it would do. Needs no note.")
@_confirm
@_gated
def replay(dry_run: bool, **options: Any) -> None:
    """Run kept events again, completed ones too. See keep_payload_days."""
    wanted = Wanted(*(options.pop(name) for name in Wanted._fields))
    if dry_run:
        ops_replay.dry_run(wanted, options["as_json"])
    else:
        ops_replay.start(wanted, **options)
