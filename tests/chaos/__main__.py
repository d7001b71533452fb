import secrets
import tempfile
from functools import partial
from pathlib import Path

import click

from tests.chaos.faults import plan
from tests.chaos.report import run_and_report
from tests.chaos.run import is_noticed, run
from tests.chaos.sabotage import CAUGHT_BY, SABOTAGES


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Replays an earlier run.")
@click.option("--signals", type=click.IntRange(1), default=1000, help="How many SIGKILLs and SIGSTOPs.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Break a guarantee: the run must fail.")
@click.option("--each-sabotage", is_flag=True, help="A short run for each: the right rule must notice it.")
def main(seed, signals, sabotage, each_sabotage):
    """Run the service under load and faults, and check its guarantees from outside."""
    if each_sabotage:
        with tempfile.TemporaryDirectory(prefix="duduclaw-chaos-") as folder:
            for name, one in SABOTAGES.items():
                if not is_noticed(Path(folder), name):
                    raise click.ClickException(f"the checker did not notice that {name} was broken")
                click.echo(f"{name}: noticed by {CAUGHT_BY[one][1]}")
        return
    one_run = partial(run, seed=seed, steps=plan(seed, signals), sabotage=sabotage)
    run_and_report(one_run, seed, f"--seed {seed} --signals {signals}")


main()
