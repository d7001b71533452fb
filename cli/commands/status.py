from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import click

from cli.common import existing_home, json_option, local_time, print_json, print_table
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import approvals, reports
from ingress.platform import instance
from ingress.platform.digests import short
from ingress.platform.translations import Language, Phrase

_RUNNING = Phrase("服務：執行中（{home}）", "Service: running ({home})")
_STOPPED = Phrase("服務：已停止（{home}）", "Service: stopped ({home})")
_BROKEN = Phrase("設定讀不到，不會處理訊息：{cause}", "Nothing moves, because of the settings: {cause}")
_DISABLED = Phrase(
    "已停用：line_enabled = false，webhook 回 503", "Switched off: line_enabled = false, webhooks get 503"
)
_PAUSED = Phrase("已暫停：用 `duduclaw resume` 恢復", "Paused: `duduclaw resume` goes on")
_EVENTS = Phrase("事件：{counts}", "Events: {counts}")
_OLDEST = Phrase("最久的等待：{wait}", "Oldest wait: {wait}")
_SIZE = Phrase("收件匣：{db:.1f} MB，WAL {wal:.1f} MB", "Inbox: {db:.1f} MB, WAL {wal:.1f} MB")
_QUOTA = Phrase(
    "Push 額度（{account}）：{limit} 則還剩 {remaining} 則，{at}",
    "Push quota ({account}): {remaining} of {limit} left, at {at}",
)
_NO_LIMIT = Phrase(
    "Push 額度（{account}）：沒有上限，已用 {used} 則", "Push quota ({account}): no limit, {used} used"
)
_APPROVALS = Phrase("待辦核准：{count}", "Pending approvals: {count}")
_BLOCKED = Phrase("等你處理的對話：{count}", "Chats waiting for you: {count}")
_NEXT = Phrase(
    "用 `duduclaw ops channel-ingress show <id>` 查看原因與可做的處理。",
    "`duduclaw ops channel-ingress show <id>` says what happened, and what you can do.",
)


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
            "pending_approvals": len(approvals.pending(inbox, language)),
        }
    if as_json:
        print_json(report)
        return
    click.echo("\n".join(_lines(language, report)))
    if report["blocked"]:
        columns = ("status", "reason", "conversation", "behind")
        rows = [(short(one["id"]), *map(one.get, columns)) for one in report["blocked"]]
        print_table(("id", *columns), rows)
        click.echo(_NEXT(language))


def _lines(language: Language, report: dict[str, Any]) -> Iterator[str]:
    yield (_RUNNING if report["running"] else _STOPPED)(language, home=report["home"])
    if (switches := report["settings"]) is None:
        yield _BROKEN(language, cause=report["settings_problem"])
    elif not switches["line_enabled"]:
        yield _DISABLED(language)
    elif switches["line_paused"]:
        yield _PAUSED(language)
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items() if count)
    yield _EVENTS(language, counts=counts or 0)
    if report["oldest_waiting"]:
        yield _OLDEST(language, wait=timedelta(seconds=round(report["oldest_wait_seconds"])))
    yield _SIZE(language, db=report["db_bytes"] / 2**20, wal=report["wal_bytes"] / 2**20)
    for one in report["quota"]:
        yield (_NO_LIMIT if one["limit"] is None else _QUOTA)(
            language, at=local_time(one["checked_at"]), **one
        )
    yield _APPROVALS(language, count=report["pending_approvals"])
    yield _BLOCKED(language, count=report["blocked_chats"])
