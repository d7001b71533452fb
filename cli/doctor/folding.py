"""Keeps the report short when many accounts or employees have the same finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cli.doctor.finding import Finding
from ingress.platform.translations import OperatorText

_MOST_ALIKE = 4
_MOST_NAMES = 8
# The values by which a finding names what it is about.
_SUBJECTS = ("account", "id", "employee")
_MORE = OperatorText("and {count} more like it{names}; `duduclaw doctor --json` lists them all")


def fold(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Of many findings that are alike, the first is given, and one more line stands for the rest."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding._replace(values=())].append(finding)
    for finding in findings:
        alike = groups[finding._replace(values=())]
        if len(alike) <= _MOST_ALIKE:
            yield finding
        elif finding is alike[0]:
            yield finding
            names = "" if finding.level == "ok" else _names(alike[1:])
            yield Finding(finding.check, finding.level, _MORE)(count=len(alike) - 1, names=names)


def listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_NAMES], *(["…"] if names[_MOST_NAMES:] else [])])


def _names(findings: Sequence[Finding]) -> str:
    names = [str(value) for finding in findings for key, value in finding.values if key in _SUBJECTS]
    return f" ({listed(names)})" if names else ""
