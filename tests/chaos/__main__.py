import secrets
import shutil
import tempfile
import time
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import click

from tests.chaos.faults import plan
from tests.chaos.run import run
from tests.chaos.sabotage import SABOTAGES


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Replays an earlier run.")
@click.option("--signals", type=click.IntRange(1), default=1000, help="How many SIGKILLs and SIGSTOPs.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Break a guarantee: the run must fail.")
def main(seed, signals, sabotage):
    """Run the service under load and faults, and check its guarantees from outside."""
    folder, began = Path(tempfile.mkdtemp(prefix="duduclaw-chaos-")), time.monotonic()
    click.echo(f"seed {seed}, in {folder}")
    violations, counts = run(folder, seed, plan(seed, signals), sabotage)
    for name, number in sorted(counts.items()):
        click.echo(f"{number:8}  {name}")
    for rule, group in groupby(violations, key=attrgetter("rule")):
        details = [violation.detail for violation in group]
        click.echo("\n    ".join([f"{rule}: {len(details)}", *details[:10]]))
    click.echo(f"{len(violations)} violations in {time.monotonic() - began:.0f} s")
    if violations:
        raise click.ClickException(
            f"the home and logs are kept; replay with --seed {seed} --signals {signals}"
        )
    shutil.rmtree(folder)


main()
