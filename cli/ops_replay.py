"""`replay` and `show --payload`: the two commands that work on kept events. Both need an approval."""

import re
from typing import Any

import click
import orjson

from cli import ops_approval, ops_tables
from cli.common import existing_home, local_time, print_json
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, payload_view, replay, resolve
from ingress.operations.gated_commands import ShowPayload, StartReplay
from ingress.operations.replay import Wanted
from ingress.operations.replay_rules import SKIPPED
from ingress.platform.translations import Language, OperatorText, term

_WOULD = OperatorText(
    "The replay would take {events} event(s), received from {since} to {until}. Nothing was requested."
)
_STARTED = OperatorText("The replay of {events} event(s) has begun. `duduclaw status` shows how far it is.")


def dry_run(wanted: Wanted, as_json: bool) -> None:
    settings = Settings(existing_home())
    with Inbox(settings.home, read_only=True) as inbox:
        report = replay.preview(inbox, settings, replay.scope_of(inbox, settings, wanted))
    if as_json:
        print_json(report)
    else:
        _print_preview(settings.language(), report)


def start(wanted: Wanted, note: str | None, confirm_duplicate_risk: bool, wait: bool, as_json: bool) -> None:
    ops_approval.require_note(note)
    settings = Settings(existing_home())

    def command(inbox: Inbox) -> StartReplay:
        said = replay.consent_note(settings.language(), note, confirm_duplicate_risk)
        return StartReplay(settings, said, wanted, replay.scope_of(inbox, settings, wanted))

    started = ops_approval.pass_gate(settings, command, {"action": "replay"}, wait=wait, as_json=as_json)
    if as_json:
        print_json(started)
    else:
        click.echo(_STARTED(settings.language(), events=started["events"]))


def show_payload(ingress_id: str, note: str | None, wait: bool, as_json: bool) -> None:
    settings = Settings(existing_home())

    def command(_: Inbox) -> ShowPayload:
        said = actions.text(settings.language(), "note", note, actions.MAX_NOTE)
        return ShowPayload(settings, said or "", ingress_id)

    named = {"action": "show_payload", "ingress_id": resolve.as_id(ingress_id)}
    allowed = ops_approval.pass_gate(settings, command, named, wait=wait, as_json=as_json)
    with Inbox(settings.home, read_only=True) as inbox:
        report = payload_view.show(inbox, settings, allowed["actor"], allowed["ingress_id"])
    # JSON escapes the control characters below U+0020. A terminal also obeys U+007F to U+009F.
    text = orjson.dumps(report, option=orjson.OPT_INDENT_2).decode()
    click.echo(re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def _print_preview(language: Language, report: dict[str, Any]) -> None:
    times = {name: local_time(report[name]) for name in ("since", "until")}
    click.echo(_WOULD(language, events=report["events"], **times))
    for status, count in report["by_status"].items():
        click.echo(f"  {count} {term(language, status)}")
    skipped = {f"{SKIPPED[code](language)} ({code})": count for code, count in report["skipped"].items()}
    ops_tables.print_left_out(language, skipped)
    for effect in report["effects"]:
        click.echo(effect)
