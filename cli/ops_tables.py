"""The reports on events, for a terminal. Columns are named as in the JSON."""

from collections.abc import Iterator
from typing import Any

import click

from cli.common import describe_counts, local_time, print_table
from ingress.inbox.lifecycle import Status
from ingress.operations import kept_text
from ingress.platform.digests import short
from ingress.platform.translations import Language, OperatorText, cause, field, term

Report = dict[str, Any]

_NONE = OperatorText("No events.")
_TOTALS = OperatorText("In the inbox: {counts}")
_EARLIER = OperatorText("For earlier ones, add --before-seq {seq}")
_WOULD = OperatorText("{action} would take {count} event(s). Nothing was requested.")
_LEFT_OUT = OperatorText("Left out {count}: {why}")
_BEHIND = OperatorText("It waits behind {id} ({status}), with {ahead} ahead of it.")
_HOLDS_UP = OperatorText("{count} more wait behind it.")
_LEADER = OperatorText("It was merged into {id} ({status}).")
_MERGED = OperatorText("Merged into it: {ids}")
_DECISION = OperatorText("Decision on request {request_id}: {result}. The request is {request_status}.")
_TEXT = OperatorText("Its message: {places}")
_CHOICES = OperatorText("What you can do:")
_ATTEMPT_COLUMNS = (
    *("attempt", "finished_at", "status", "reason", "delivered_via", "apology_via"),
    *("provider_receipt", "refused_request", "progress", "detail"),
)
_VERBS = {
    "close": "resolve {id}",
    "retry": "resolve {id} --retry",
    "rerun": "rerun {id}",
    "resend": "resend {id}",
    "release": "release {id}",
}


def print_page(language: Language, report: Report) -> None:
    _print_events(language, report["events"])
    if counts := describe_counts(language, report["counts"]):
        click.echo(_TOTALS(language, counts=counts))
    if seq := report["next_before_seq"]:
        click.echo(_EARLIER(language, seq=seq))


def print_preview(language: Language, action: str, report: Report) -> None:
    _print_events(language, report["events"])
    print_left_out(language, report["passed_over"])
    click.echo(_WOULD(language, action=action, count=len(report["events"])))


def print_left_out(language: Language, counts: dict[str, int]) -> None:
    for why, count in counts.items():
        click.echo(_LEFT_OUT(language, why=why, count=count))


def print_event_details(language: Language, report: Report) -> None:
    event = report["event"]
    names = ("status", "reason", "kind", "account", "conversation", "sender", "agent", "run_id", "revision")
    rows = [
        (term(language, name), field(language, name, _cell(event, name)))
        for name in (*names, "received_at", "retry_at")
        if event[name]
    ]
    print_table(("id", event["id"]), rows)
    click.echo("\n".join(["", report["explanation"], *_relations(language, report)]))
    _print_rows(list(map(_attempt, report["attempts"])), *_ATTEMPT_COLUMNS)
    _print_rows(
        report["resolutions"], "at", "action", "actor", "confirmed_duplicate_risk", "provider_receipt", "note"
    )
    if report["actions"]:
        click.echo(f"\n{_CHOICES(language)}")
    for action in reversed(report["actions"]):
        confirm = " --confirm-duplicate-risk" if action in report["needs_confirmation"] else ""
        verb = _VERBS[action].format(id=short(event["id"]))
        click.echo(f'  {term(language, action):7}  duduclaw ops channel-ingress {verb} --note "..."{confirm}')
    for message in report["obstacles"]:
        click.echo(f"  ({cause(language, message)})")


def _attempt(row: Report) -> Report:
    """Split two fields of an attempt into four columns, so that a failure does not look like a success.

    `delivered_via` may be the route of an apology, and `provider_receipt` the id of a refused request.
    """
    apology = row["status"] != Status.COMPLETED and row["delivered_via"] in ("reply", "push")
    return row | {
        "delivered_via": None if apology else row["delivered_via"],
        "apology_via": row["delivered_via"] if apology else None,
        "provider_receipt": row["provider_receipt"] if row["delivered_via"] else None,
        "refused_request": None if row["delivered_via"] else row["provider_receipt"],
    }


def _relations(language: Language, report: Report) -> Iterator[str]:
    places = [kept_text.PLACES[place] for place in report["text_kept_in"]] or [kept_text.ERASED]
    yield _TEXT(language, places=" ".join(place(language) for place in places))
    if head := report["waiting_behind"]:
        yield _BEHIND(language, id=short(head["id"]), status=head["status"], ahead=report["ahead"])
    if report["behind"]:
        yield _HOLDS_UP(language, count=report["behind"])
    if leader := report["merged_into"]:
        yield _LEADER(language, id=short(leader["id"]), status=leader["status"])
    if report["merged"]:
        yield _MERGED(language, ids=", ".join(short(one["id"]) for one in report["merged"]))
    if decision := report["decision"]:
        yield _DECISION(language, **decision | {"request_status": decision["request_status"] or "-"})


def _print_events(language: Language, events: list[Report]) -> None:
    if not events:
        click.echo(_NONE(language))
        return
    columns = ("seq", "id", "received_at", "account", "conversation", "kind", "status", "reason", "attempt")
    print_table(columns, ([_cell(event, name) for name in columns] for event in events))


def _print_rows(rows: list[Report], *columns: str) -> None:
    if used := [name for name in columns if any(row[name] for row in rows)]:
        click.echo()
        print_table(used, ([_cell(row, name) for name in used] for row in rows))


def _cell(row: Report, name: str) -> object:
    value = row[name]
    if name == "account":
        return row["account_name"] or value
    if name == "id":
        return short(value)
    if isinstance(value, dict):
        return " ".join(f"{key}={count}" for key, count in value.items())
    return local_time(value) if name == "at" or name.endswith("_at") else value
