"""What commands share: the --json flag, tables, and the refusal of an AI employee's process."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import cache, partial
from typing import IO, Any

import click
import orjson

from ingress.platform import translations
from ingress.platform.errors import Refused
from ingress.platform.home import Home

EMPLOYEE_VARIABLES = ("DUDUCLAW_AGENT_ID", "DUDUCLAW_TURN_ID", "DUDUCLAW_SESSION_ID")
_ERROR = translations.OperatorText("Error: {cause}")


class Failure(click.ClickException):
    """A refusal, printed in the operator's language."""

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(_ERROR(home_language(), cause=self.message), file, err=True)


def _remember(context: click.Context, _: click.Parameter, as_json: bool) -> bool:
    # cli/main.py reads this, so that it prints an error as JSON too.
    context.meta["as_json"] = as_json
    return as_json


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember, help="Print JSON for scripts."
)


def one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


def refuse_employee() -> None:
    if any(name in os.environ for name in EMPLOYEE_VARIABLES):
        raise Refused(
            "this command is for operators, and an AI employee's process ran it", "employee_process"
        )


def home_language() -> translations.Language:
    """Without a config.toml nobody has chosen a language, so it is English, like the help."""
    # Imported here, since not every command reads the settings.
    from ingress.config.settings import Settings

    home = Home.find()
    return Settings(home).language() if os.path.lexists(home.config) else "en"


def print_json(report: object) -> None:
    click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain aligned columns that never wrap, so that `grep` and copying an id both work."""
    # Imported here, because --json does not need it. rich's own Table is too slow for a long list.
    from rich.cells import cell_len, set_cell_size

    language = home_language()
    shown = (map(partial(translations.field, language), header, row) for row in rows)
    lines = [[translations.term(language, name) for name in header]]
    lines += (["-" if cell is None else str(cell) for cell in row] for row in shown)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, cells in enumerate(lines):
        click.secho("  ".join(map(set_cell_size, cells, widths)).rstrip(), bold=number == 0 or None)


def describe_counts(language: translations.Language, counts: dict[str, int]) -> str:
    """Such as "2 ready, 5 completed". States with no events are left out."""
    return ", ".join(f"{n} {translations.term(language, status)}" for status, n in counts.items() if n)


def local_time(seconds: float | None) -> str | None:
    """In the zone in which --since and --until are read, so that a printed time can be given to them."""
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, _home_zone()):%Y-%m-%d %H:%M:%S}"


@cache
def _home_zone() -> tzinfo | None:
    from ingress.config.settings import Settings

    with suppress(Refused):
        return Settings(Home.find()).latest().salvaged_config.general.zone
    return None


def existing_home() -> Home:
    """A mistyped DUDUCLAW_HOME must not look like an inbox with nothing in it."""
    home = Home.find()
    if not (os.path.lexists(home.config) or os.path.lexists(home.inbox)):
        raise Refused(f"{home.root} has no config.toml: run `duduclaw init`, or set DUDUCLAW_HOME", "no_home")
    return home
