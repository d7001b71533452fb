from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import click

from cli.common import describe_counts, existing_home, json_option, local_time, print_json, print_table
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, bot_status, edge_status, reports
from ingress.platform import instance
from ingress.platform.digests import short
from ingress.platform.translations import Language, OperatorText

_MOST_ALIKE = 5
_MORE_ALIKE = OperatorText("And {count} more like these: `duduclaw status --json` lists them all")
_RUNNING = OperatorText("Service: running ({home})")
_STOPPED = OperatorText("Service: stopped ({home})")
_BROKEN = OperatorText("Nothing moves, because of the settings: {cause}")
_DISABLED = OperatorText("Switched off: line_enabled = false, webhooks get 503")
_PAUSED = OperatorText("Paused: `duduclaw resume` goes on")
_ACCOUNT_PAUSED = OperatorText(
    "Account {account}: paused, {waiting_chats} chat(s) waiting. `duduclaw resume --account` goes on"
)
_DOWN = OperatorText(
    "Runtime of {agent}: down since {at}, {waiting_chats} chat(s) waiting. {explanation} ({detail})"
)
_EVENTS = OperatorText("Events: {counts}")
_OLDEST = OperatorText("Oldest wait: {wait}")
_SIZE = OperatorText("Inbox: {db:.1f} MB, WAL {wal:.1f} MB")
_QUOTA = OperatorText("Push quota ({account}): {remaining} of {limit} left, at {at}")
_NO_LIMIT = OperatorText("Push quota ({account}): no limit, {used} used, at {at}")
_COPY = OperatorText("Copy {name}: {delivered} delivered, {backlog} waiting, {missed} missed")
_REPLAY = OperatorText("Replay: {done} of {events} event(s) handled")
_APPROVALS = OperatorText("Pending approvals: {count}")
_BLOCKED = OperatorText("Chats waiting for you: {count}")
_MORE = OperatorText(
    "And {count} more: `duduclaw ops channel-ingress list --status uncertain`, or quarantined"
)
_HELD = OperatorText("{waiting_chats} chat(s) wait for {name}. {explanation}")
_NOT_BLOCKING = OperatorText("Uncertain or quarantined events at which no chat is blocked: {count}")
_NEXT = OperatorText("`duduclaw ops channel-ingress show <id>` says what happened, and what you can do.")


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the service runs, what is waiting, and what needs you."""
    with Inbox(home := existing_home(), read_only=True) as inbox:
        language = (settings := Settings(home)).language()
        report = {
            "home": str(home.root),
            "running": instance.is_running(home),
            **reports.summary(inbox, settings),
            "bots": bot_status.report(inbox, settings),
            "edge": edge_status.read(settings),
            "pending_approvals": len(approvals.pending(inbox, language)),
        }
    if as_json:
        print_json(report)
        return
    click.echo("\n".join(_lines(language, report)))
    if report["blocked"]:
        columns = ("status", "reason", "conversation", "behind")
        rows = [
            (short(one["id"]), *map(one.get, columns), one["account_name"] or one["account"])
            for one in report["blocked"]
        ]
        print_table(("id", *columns, "account"), rows)
        if more := report["blocked_chats"] - len(rows):
            click.echo(_MORE(language, count=more))
        click.echo(_NEXT(language))


def _lines(language: Language, report: dict[str, Any]) -> Iterator[str]:
    yield (_RUNNING if report["running"] else _STOPPED)(language, home=report["home"])
    if (switches := report["settings"]) is None:
        yield _BROKEN(language, cause=report["settings_problem"])
    elif not switches["line_enabled"]:
        yield _DISABLED(language)
    elif switches["line_paused"]:
        yield _PAUSED(language)
    yield from (_ACCOUNT_PAUSED(language, **one) for one in report["paused_accounts"])
    down = [_DOWN(language, at=local_time(one["since"]), **one) for one in report["runtimes_down"]]
    yield from _first_few(language, down)
    yield from (one["summary"] for one in report["waiting_for_settings"])
    for one in report["holds"]:
        if one["kind"] not in ("runtime", "account") and one["waiting_chats"]:
            yield _HELD(language, **one)
    yield _EVENTS(language, counts=describe_counts(language, report["counts"]) or 0)
    if report["oldest_waiting"]:
        yield _OLDEST(language, wait=timedelta(seconds=round(report["oldest_wait_seconds"])))
    yield _SIZE(language, db=report["db_bytes"] / 2**20, wal=report["wal_bytes"] / 2**20)
    quotas = [
        (_NO_LIMIT if one["limit"] is None else _QUOTA)(language, at=local_time(one["checked_at"]), **one)
        for one in reports.lowest_quota_first(report["quota"])
    ]
    yield from _first_few(language, quotas)
    for one in report["copies"]:
        said = _COPY(language, missed=one["missed_expired"] + one["missed_unsent"], **one)
        yield f"{said} ({one['error']})" if one["error"] else said
    # The bots that cannot answer late come first.
    bots = sorted(report["bots"], key=lambda one: one["replies_through_proxy"] is not False)
    explained = [bot_status.EXPLANATIONS[one["replies_through_proxy"]](language, **one) for one in bots]
    yield from _first_few(language, explained)
    yield from edge_status.lines(language, report["edge"])
    if report["replay"]:
        yield _REPLAY(language, done=report["replay"]["done"], events=report["replay"]["events"])
    yield _APPROVALS(language, count=report["pending_approvals"])
    if count := report["parked_without_blocking"]:
        yield _NOT_BLOCKING(language, count=count)
    yield _BLOCKED(language, count=report["blocked_chats"])


def _first_few(language: Language, lines: list[str]) -> Iterator[str]:
    """Keeps the report short with hundreds of accounts."""
    yield from lines[:_MOST_ALIKE]
    if rest := lines[_MOST_ALIKE:]:
        yield _MORE_ALIKE(language, count=len(rest))
