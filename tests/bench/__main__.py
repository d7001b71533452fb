"""python -m tests.bench"""

import resource
import tempfile
from pathlib import Path

import click
import orjson

from tests.bench import plot, report, runner
from tests.bench.catalogue import MEASURES, SYSTEMS
from tests.bench.disks import DISKS

_FULL = runner.Plan(rounds=3, seconds=5, stored_events=1_000_000, soak_minutes=20, trials=True)
_SHORT = _FULL._replace(rounds=1, seconds=2)
_QUICK = runner.Plan(rounds=1, seconds=1, stored_events=50_000, soak_minutes=0.5, trials=False, crowd=500)


def _names(flag, choices, text):
    def split(context, parameter, value):
        kind = click.Choice(list(choices))
        return [kind.convert(name.strip(), parameter, context) for name in value.split(",")] if value else []

    return click.option(flag, callback=split, metavar="NAME,...", help=f"{text}: {', '.join(choices)}.")


@click.command()
@_names("--only", MEASURES, "These measures alone")
@_names("--systems", SYSTEMS, "These systems alone")
@_names("--disk", DISKS, "This disk alone")
@click.option("--rounds", type=click.IntRange(1), help=f"Runs behind each median (default {_FULL.rounds}).")
@click.option(
    "--short",
    is_flag=True,
    help="About ten minutes: full sizes, one round, and the slow disk only for the measures with peers.",
)
@click.option(
    "--quick", is_flag=True, help="One short round, a small inbox, and no trial of peers' settings."
)
@click.option(
    "--minutes",
    type=click.FloatRange(0.1),
    help=f"Length of the soak (default {_FULL.soak_minutes}). It runs only with this flag or --only soak.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/bench",
    show_default=True,
    help="Folder for results.json and results.svg. The systems keep their data on its disk.",
)
def main(only, systems, disk, rounds, short, quick, minutes, out):
    """Measure the service and its peers in turn, on the same signed traffic and the same fake LINE.

    Exits with 1 if a system lost, repeated or refused an event. A missed target is only reported.
    """
    plan = _QUICK if quick else _SHORT if short else _FULL
    plan = plan._replace(rounds=rounds or plan.rounds, soak_minutes=minutes or plan.soak_minutes)
    runs = [
        (name, each_disk, chosen)
        for name in only or [name for name in MEASURES if name != "soak" or minutes]
        for each_disk in MEASURES[name].disks
        if each_disk in (disk or (["local"] if short and not MEASURES[name].has_peers else DISKS))
        if (chosen := [system for system in MEASURES[name].systems if system in (systems or SYSTEMS)])
    ]
    if not runs:
        raise click.UsageError("none of those measures runs on those systems and disks")
    # A thousand users at once need more descriptors than the usual soft limit.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    out.mkdir(parents=True, exist_ok=True)
    results, machine = [], report.machine()
    # Not the system's temporary folder: that is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=out.resolve()) as scratch:
        for name, each_disk, chosen in runs:
            own_plan = plan._replace(rounds=1) if name == "soak" else plan
            results += runner.measure(name, each_disk, chosen, own_plan, Path(scratch))
            judged = report.verdicts(results)
            record = {"machine": machine, "plan": plan._asdict(), "results": results, "targets": judged}
            (out / "results.json").write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2))
    report.show(results, judged)
    click.echo(f"Wrote {out / 'results.json'}")
    if plot.draw(results, out / "results.svg"):
        click.echo(f"Wrote {out / 'results.svg'}")
    raise SystemExit(any("error" in result for result in results))


main()
