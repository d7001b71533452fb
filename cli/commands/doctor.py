import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import click
from rich.cells import cell_len, set_cell_size

from cli.common import existing_home, json_option, print_json, refuse_employee
from cli.doctor.finding import Finding
from cli.doctor.folding import fold
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.platform.translations import Language, OperatorText, term

_COLOURS = {"ok": "green", "note": "cyan", "warning": "yellow", "problem": "red"}
_FIX = OperatorText("Fix: ")
_TOTAL = OperatorText("{problems} problem(s), {warnings} warning(s).")


@click.command()
@click.option("--test-alert", is_flag=True, help="Also send a test alert to the alert target.")
@json_option
def doctor(test_alert: bool, as_json: bool) -> None:
    """Check this home, its runtimes and its LINE accounts. Exits 1 if there is a problem."""
    if test_alert:
        refuse_employee()
    settings = Settings(existing_home())
    language, findings = settings.language(), []
    for of_check in _findings(settings, test_alert):
        findings += [finding.worded(language) for finding in of_check]
        if not as_json:
            for finding in fold(of_check):
                _print(language, finding)
    levels = [finding["level"] for finding in findings]
    if as_json:
        print_json({"ok": "problem" not in levels, "findings": findings})
    else:
        click.echo(
            "\n" + _TOTAL(language, problems=levels.count("problem"), warnings=levels.count("warning"))
        )
    sys.exit(int("problem" in levels))


def _print(language: Language, finding: Finding) -> None:
    worded, check = finding.worded(language), term(language, finding.check)
    level = click.style(set_cell_size(term(language, finding.level), 7), fg=_COLOURS[finding.level])
    click.echo(f"{level}  {set_cell_size(check, max(12, cell_len(check)))}  {worded['message']}")
    if worded["fix"]:
        click.echo(f"{'':23}{_FIX(language)}{worded['fix']}")


def _findings(settings: Settings, test_alert: bool) -> Iterator[list[Finding]]:
    from cli.doctor import bots, copies, edge, host, line, setup, transcription

    checks: list[Callable[[Settings], Iterator[Finding]]] = [
        *(setup.files, host.permissions, host.disk_space, host.database_files, host.service, setup.runtimes),
        transcription.servers,
        *(line.accounts, setup.admin, partial(setup.alerts, send=test_alert), host.backups, line.redelivery),
        line.shared_secrets,
        line.pauses,
        bots.replies,
        copies.receivers,
        edge.check,
    ]
    for check in checks:
        found: list[Finding] = []
        # `setup.files` reports unreadable settings, and `host.permissions` reports files that cannot be
        # opened, so the other checks need not.
        with suppress(Unreadable, PermissionError):
            for finding in check(settings):
                found.append(finding)
        yield found
