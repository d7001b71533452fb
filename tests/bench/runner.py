"""Runs one measure on one disk: trials for the peers' settings, then the systems in turn, round by round."""

from statistics import median
from typing import NamedTuple

import click
import uvloop

from tests.bench import Broken
from tests.bench.catalogue import MEASURES, SYSTEMS

_TRIAL_SECONDS = 1.5


class Plan(NamedTuple):
    rounds: int
    # How long one timed burst lasts.
    seconds: float
    stored_events: int
    soak_minutes: float
    trials: bool
    crowd: int = 5000


def measure(name, disk, systems, plan, scratch):
    """A result for each system. One that broke in any round has an `error` and no `medians`."""

    def sample(system, settings, plan, label):
        click.echo(f"{name}, {disk} disk, {system}, {label}: ", nl=False, err=True)
        try:
            figures = uvloop.run(MEASURES[name].run(SYSTEMS[system](scratch, disk, settings), plan))
        except Broken as error:
            click.echo("\n".join([f"BROKEN: {error}", *getattr(error, "__notes__", ())]), err=True)
            return {"error": str(error)}
        click.echo(describe(figures), err=True)
        return figures

    results = []
    for system in systems:
        candidates, trials = SYSTEMS[system].candidates(name), []
        if plan.trials and len(candidates) > 1:
            short = plan if plan.rounds == 1 else plan._replace(seconds=_TRIAL_SECONDS)
            trials = [(each, sample(system, each, short, f"trial of {each}")) for each in candidates]
        sound = [trial for trial in trials if "error" not in trial[1]]
        settings, samples = candidates[0], []
        if sound:
            settings, figures = MEASURES[name].best(sound, key=lambda trial: score(trial[1]))
            # To save time, a peer's best trial stands for its only round, which can only favour the peer.
            samples = [figures] if plan.rounds == 1 else []
        identity = {"measure": name, "disk": disk, "system": system}
        results.append({**identity, "settings": settings, "trials": trials, "samples": samples})
    # In turn, so that a noisy minute falls on every system alike.
    for number in range(1, plan.rounds + 1):
        for result in results:
            if len(result["samples"]) < number:
                result["samples"].append(
                    sample(result["system"], result["settings"], plan, f"round {number}")
                )
    return [result | summary(result["samples"]) for result in results]


def summary(samples):
    if broken := [sample for sample in samples if "error" in sample]:
        return broken[0]
    return {"medians": {figure: median(sample[figure] for sample in samples) for figure in samples[0]}}


def score(figures):
    return next(iter(figures.values()))


def describe(figures):
    return ", ".join(f"{name} {number(value)}" for name, value in figures.items())


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
