import secrets
from functools import partial

import click

from tests.chaos.faults import plan
from tests.chaos.report import run_and_report
from tests.chaos.run import run
from tests.chaos.sabotage import SABOTAGES


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Replays an earlier run.")
@click.option("--signals", type=click.IntRange(1), default=1000, help="How many SIGKILLs and SIGSTOPs.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Break a guarantee: the run must fail.")
def main(seed, signals, sabotage):
    """Run the service under load and faults, and check its guarantees from outside."""
    one_run = partial(run, seed=seed, steps=plan(seed, signals), sabotage=sabotage)
    run_and_report(one_run, seed, f"--seed {seed} --signals {signals}")


main()
