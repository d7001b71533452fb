"""A chaos run from the command line: its folder, and what it prints."""

import shutil
import tempfile
import time
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import click


def run_and_report(run, seed, replay_options):
    folder, began = Path(tempfile.mkdtemp(prefix="duduclaw-chaos-")), time.monotonic()
    click.echo(f"seed {seed}, in {folder}")
    violations, counts = run(folder)
    for name, number in sorted(counts.items()):
        click.echo(f"{number:8}  {name}")
    for rule, group in groupby(violations, key=attrgetter("rule")):
        details = [violation.detail for violation in group]
        click.echo("\n    ".join([f"{rule}: {len(details)}", *details[:10]]))
    click.echo(f"{len(violations)} violations in {time.monotonic() - began:.0f} s")
    if violations:
        raise click.ClickException(f"the home and logs are kept; replay with {replay_options}")
    shutil.rmtree(folder)
