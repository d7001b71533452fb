"""The results against the targets, as data and as a table."""

import operator
import os
import platform
from importlib.metadata import distributions

import psutil
from rich.console import Console
from rich.table import Table

from tests.bench.catalogue import MEASURES, TARGETS
from tests.bench.runner import describe, number

_IDENTITY = ("measure", "disk", "system")
_COMPARISONS = {">=": operator.ge, "<=": operator.le}
_PACKAGES = {"duduclaw-ingress", "apsw", "gunicorn", "falcon", "huey", "flask", "line-bot-sdk"}
_PACKAGES |= {"pgqueuer", "asyncpg", "psycopg", "valkey", "aiohttp", "uvicorn"}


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
    table = Table("Measure", "Disk", "System", "Medians", "Targets")
    for result in results:
        names = [result[column] for column in _IDENTITY]
        figures = describe(result["medians"]) if "medians" in result else f"BROKEN: {result['error']}"
        own = [_sentence(row) for row in judged if [row[column] for column in _IDENTITY] == names]
        table.add_row(*names, figures, "\n".join(own))
    Console(width=180, markup=False).print(table)


def _sentence(row):
    value = "?" if row["value"] is None else number(row["value"])
    return f"{row['verdict']}: {row['figure']} {value}, wanted {row['target']} {row['peer'] or ''}"
