"""What the host's edge process last saw of the edge. It is kept in a file, so readers need no psycopg."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.platform import clock
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText

_FRESH_SECONDS = 30
_MOST_NAMES = 3

_UNKNOWN = OperatorText("Edge: this host is not connected. `duduclaw doctor` asks the database itself.")
_PROBLEM = OperatorText("Edge: no turn starts and no answer is sent. {cause}")
_THIS_HOST = OperatorText("this host")
_ANOTHER_HOST = OperatorText("{host} (this host stands by)")
_NOBODY = OperatorText("nobody")
_ACCOUNT = OperatorText(
    "Edge ({account}): served by {serving}, {standbys} standing by; "
    "{waiting} waiting, {unfinished} unfinished"
)
UNSERVED = OperatorText("Edge: {count} unfinished events belong to accounts that no host serves")


def save(home: Home, report: dict[str, Any]) -> None:
    draft = home.run / "edge.json.new"
    draft.write_bytes(orjson.dumps(report | {"checked_at": clock.now()}))
    draft.replace(home.run / "edge.json")


def read(settings: Settings) -> dict[str, Any] | None:
    """None without [edge]. Its `checked_at` is None if there is no recent report."""
    try:
        if not settings.latest().config.edge.database:
            return None
    except Unreadable:
        return None
    empty: dict[str, Any] = {"checked_at": None, "problem": None, "accounts": [], "unserved": 0}
    try:
        report: dict[str, Any] = orjson.loads((settings.home.run / "edge.json").read_bytes())
    except (OSError, ValueError):
        return empty
    return empty | report if clock.now() - report["checked_at"] < _FRESH_SECONDS else empty


def lines(language: Language, report: dict[str, Any] | None) -> Iterator[str]:
    if report is None:
        return
    if not report["checked_at"]:
        yield _UNKNOWN(language)
    if report["problem"]:
        yield _PROBLEM(language, cause=report["problem"])
    for group in _served_alike(report["accounts"]):
        if _is_served_elsewhere(group):
            group["serving"] = _ANOTHER_HOST(language, host=group["serving"])
        yield describe(language, group)
    if report["unserved"]:
        yield UNSERVED(language, count=report["unserved"])


def describe(language: Language, account: dict[str, Any]) -> str:
    serving = _THIS_HOST(language) if account["this_host"] else account["serving"] or _NOBODY(language)
    return _ACCOUNT(language, **account | {"serving": serving, "standbys": len(account["standbys"])})


def served_elsewhere(settings: Settings) -> list[str]:
    """The names of the accounts for which this host stands by."""
    report = read(settings)
    return [one["account"] for one in report["accounts"] if _is_served_elsewhere(one)] if report else []


def listed(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f", +{rest}" if rest > 0 else "")


def _is_served_elsewhere(account: dict[str, Any]) -> bool:
    return bool(account["serving"]) and not account["this_host"]


def _served_alike(accounts: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Accounts with the same hosts are added up, which keeps the report short with hundreds of them."""
    groups = defaultdict(list)
    for one in accounts:
        groups[one["serving"], one["this_host"], len(one["standbys"])].append(one)
    for group in groups.values():
        totals = {name: sum(one[name] for one in group) for name in ("waiting", "unfinished")}
        yield group[0] | totals | {"account": listed([one["account"] for one in group])}
