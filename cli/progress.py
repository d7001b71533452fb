"""Progress bars for long copies, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingress.platform.translations import Language, OperatorText

if TYPE_CHECKING:
    from ingress.operations.backup.work_area import Progress, Stage

_STAGES = {
    "copy": OperatorText("Copying a database"),
    "check": OperatorText("Checking the databases"),
    "pack": OperatorText("Packing"),
    "verify": OperatorText("Verifying the archive"),
    "unpack": OperatorText("Unpacking"),
}


@contextmanager
def bars(language: Language) -> Iterator["Progress | None"]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as display:
        tasks: dict[str, progress.TaskID] = {}

        def report(stage: "Stage", done: int, total: int | None) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    display.update(earlier, completed=1, total=1)
                tasks[stage] = display.add_task(_STAGES[stage](language), total=total)
            display.update(tasks[stage], completed=done, total=total)

        yield report
