"""The results against the targets, as data and as tables."""

import operator
import os
import platform
from importlib.metadata import distributions

import psutil
from rich.console import Console
from rich.table import Table

from tests.bench.catalogue import MEASURES, TARGETS
from tests.bench.runner import describe, number

_COMPARISONS = {">=": operator.ge, "<=": operator.le}
_PACKAGES = {"duduclaw-ingress", "apsw", "gunicorn", "falcon", "huey", "dbos", "flask", "line-bot-sdk"}
_PACKAGES |= {"pgqueuer", "asyncpg", "psycopg"}


def machine():
    return {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "load_before": os.getloadavg()[0],
        "python": platform.python_version(),
        "packages": {each.name: each.version for each in distributions() if each.name.lower() in _PACKAGES},
    }


def verdicts(results):
    """One for each target whose measure was run."""
    found = {(result["measure"], result["disk"], result["system"]): result for result in results}
    return [
        {
            "measure": target.measure,
            "figure": target.figure,
            "system": target.system,
            "disk": disk,
            "target": f"{target.comparison} {number(bound)}{_relation(target)}",
            **_judge(target, disk, found),
        }
        for target in TARGETS
        for disk, bound in target.bounds.items()
        if (target.measure, disk, target.system) in found
    ]


def _relation(target):
    return " above" if target.difference else " x" if target.relative else ""


def _judge(target, disk, found):
    rivals = target.rivals if target.relative else ()
    ran = {
        name: result
        for name in (target.system, *rivals)
        if (result := found.get((target.measure, disk, name)))
    }
    # A broken peer might have been the best one, so it voids the ratio too.
    if any("error" in result for result in ran.values()):
        return {"value": None, "peer": None, "verdict": "broken"}
    figures = {name: result["medians"][target.figure] for name, result in ran.items()}
    value, peer = figures.pop(target.system), None
    if target.relative:
        if not figures:
            return {"value": None, "peer": None, "verdict": "no peer was run"}
        peer = MEASURES[target.measure].best(figures, key=figures.get)
        value = value - figures[peer] if target.difference else value / figures[peer]
    met = _COMPARISONS[target.comparison](value, target.bounds[disk])
    return {"value": value, "peer": peer, "verdict": "met" if met else "missed"}


def show(results, judged):
    medians = Table("Measure", "Disk", "System", "Medians")
    for result in results:
        figures = describe(result["medians"]) if "medians" in result else f"BROKEN: {result['error']}"
        medians.add_row(result["measure"], result["disk"], result["system"], figures)
    targets = Table("Measure", "Figure", "Disk", "System", "Result", "Target", "Verdict")
    for row in judged:
        value = "" if row["value"] is None else number(row["value"])
        outcome = f"{value} {row['target'].split()[-1]} {row['peer']}" if row["peer"] else value
        named = (row[column] for column in ("measure", "figure", "disk", "system"))
        targets.add_row(*named, outcome, row["target"], row["verdict"])
    Console(width=120, markup=False).print(medians, targets)
