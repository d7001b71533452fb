import secrets
from functools import partial

import click

from ingress.edge.leases import LEASE_SECONDS
from tests.chaos.failover.faults import FULL, SHORT
from tests.chaos.failover.run import run
from tests.chaos.report import run_and_report


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Replays an earlier load.")
@click.option("--short", is_flag=True, help="Three faults, not all of them.")
@click.option("--lease-seconds", type=click.FloatRange(1), default=LEASE_SECONDS, show_default=True)
@click.option("--without-fencing", is_flag=True, help="Switch fencing off: the run must fail.")
def main(seed, short, lease_seconds, without_fencing):
    """Run two edges, two hosts and a replicated PostgreSQL under load and faults, and check from outside."""
    steps = SHORT if short else FULL
    one_run = partial(run, seed=seed, steps=steps, lease_seconds=lease_seconds, fencing=not without_fencing)
    run_and_report(one_run, seed, f"--seed {seed}")


main()
