from contextlib import ExitStack, suppress
from pathlib import Path

import click

from cli.common import existing_home, json_option, print_json, refuse_employee
from cli.progress import bars
from ingress.platform import owner
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import OperatorText

_DONE = OperatorText(
    "Wrote and verified {path} ({files} files, {megabytes:.1f} MB). "
    "It holds credentials and messages: keep it private."
)
_SKIPPED = OperatorText("{skipped} unreadable item(s) in employees' folders were left out.")
_RETIRED = OperatorText(
    "This home is retired, and no longer starts. Restore the archive on one new host only."
)
_TAKEN = OperatorText("{path} exists and is not an archive: choose another name")
_GZIP = b"\x1f\x8b"


@click.command()
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="The archive to write, a .tar.gz. An earlier archive of that name is replaced.",
)
@click.option(
    "--final",
    is_flag=True,
    help="Move to a new host: this stopped service never starts again, and a restore holds no event.",
)
@json_option
def export(out: Path, final: bool, as_json: bool) -> None:
    """Back up settings, employees and databases. Safe while the service runs."""
    from ingress.config.settings import Settings
    from ingress.operations.backup import archives, moving

    with ExitStack() as stack:
        refuse_employee()
        with owner.acting(Home.find()):
            language = Settings(home := existing_home()).language()
        if out.exists() and not _replaceable(out):
            raise Refused(_TAKEN(language, path=out), "exists")
        if out.is_relative_to(home.root):
            stack.enter_context(owner.acting(home))
        final_marker = stack.enter_context(moving.stopped_for_export(home, language)) if final else None
        progress = stack.enter_context(bars(language))
        file = stack.enter_context(archives.replacing(out, language))
        with owner.acting(home):
            written = archives.write(home, language, file, "command line", progress, final_marker)
    report = {"path": str(out), **written}
    if as_json:
        print_json(report)
        return
    click.echo(_DONE(language, **report, megabytes=report["bytes"] / (1 << 20)))
    if final:
        click.echo(_RETIRED(language))
    if report["skipped"]:
        click.echo(_SKIPPED(language, **report), err=True)


def _replaceable(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(2) in (_GZIP, b"")
    return False
