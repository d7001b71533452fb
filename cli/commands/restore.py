import os
import time
from pathlib import Path
from typing import Any

import click

from cli.common import json_option, print_json, refuse_employee
from cli.progress import bars
from ingress.operations.backup import marker
from ingress.platform import instance, owner
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText

_WAITING = OperatorText(
    "The archive is staged. The service is finishing its turns, and then restarts into it..."
)
_DONE = OperatorText(
    "Restored. The files that it replaced are kept in {replaced}.\n"
    "Events that were waiting in the backup do not run by themselves. The service holds them as it starts: "
    "duduclaw ops channel-ingress list --reason restored_from_backup"
)
_MOVED = OperatorText(
    "Restored a final archive: what was waiting goes on when the service starts. "
    "The files that it replaced are kept in {replaced}."
)
_LEFT = OperatorText("{left_waiting} event(s) in the replaced inbox had not been answered.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Replace the home's files with an archive's, and keep what they replace.

    A running service finishes its turns and restarts into the restored data.
    """
    from ingress.config.settings import Settings

    if not file.is_file():
        raise click.BadParameter("it must be a regular file, not a pipe or a device", param_hint="FILE")
    home = Home.find()
    language = Settings(home).language()
    refuse_employee()
    outcome = _restore(home, language, file)
    if as_json:
        print_json(outcome)
        return
    click.echo((_DONE if outcome["holds_events"] else _MOVED)(language, **outcome))
    if outcome["left_waiting"]:
        click.echo(_LEFT(language, **outcome), err=True)


def _restore(home: Home, language: Language, file: Path) -> dict[str, Any]:
    from ingress.operations.backup import swapping

    try:
        home.root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"{home.root}: {error.strerror}") from None
    with file.open("rb") as archive, owner.acting(home):
        if marker.pending(home):
            # Finish an interrupted restore first, because it has left a mix of old and new files.
            _wait_for_outcome(home, language)
        with bars(language) as progress:
            swapping.stage(home, language, archive, "command line", progress)
        outcome = _wait_for_outcome(home, language)
    if "error" in outcome:
        raise Refused(outcome["error"], "restore_abandoned")
    return outcome


def _wait_for_outcome(home: Home, language: Language) -> dict[str, Any]:
    from ingress.operations.backup import swapping

    if instance.is_running(home):
        click.echo(_WAITING(language), err=True)
    while marker.pending(home):
        if instance.is_running(home):
            time.sleep(0.05)
            continue
        lock = instance.claim(home)
        try:
            if marker.pending(home):
                swapping.finish(home, language)
        finally:
            os.close(lock)
    return swapping.outcome(home)
