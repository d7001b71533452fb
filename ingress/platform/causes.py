"""Translates the cause of a fault at the moment when it is shown to an operator.

A cause is raised, logged and stored in English, often long before anyone reads it. So it is translated by
matching each of its clauses against the templates in causes.po. `make translations` collects those from the
errors in the source. A clause that matches none, such as a file's name, is shown as it is.
"""

import re
from collections.abc import Mapping

SEPARATOR = re.compile(r"(: |; |\n)")
_FULL_WIDTH = {": ": "：", "; ": "；"}
_VALUE = re.compile(r"\{\d+\}")
# None of our clauses is longer than this, and matching a long text could be slow.
_LONGEST_CLAUSE = 500


def translate(cause: str, templates: Mapping[str, str]) -> str:
    """`templates` maps English to its translation. Both have {0}, {1} and so on in place of values."""
    parts = SEPARATOR.split(cause)
    translated = [_clause(part, templates) for part in parts]
    return cause if translated == parts else "".join(_FULL_WIDTH.get(part, part) for part in translated)


def _clause(clause: str, templates: Mapping[str, str]) -> str:
    if len(clause) > _LONGEST_CLAUSE:
        return clause
    words = {english: _VALUE.split(english) for english in templates}
    likely = [english for english in templates if all(word in clause for word in words[english])]
    # The template with the most words of its own is the most exact one.
    for english in sorted(likely, key=lambda english: -len("".join(words[english]))):
        if found := re.fullmatch("(.+?)".join(map(re.escape, words[english])), clause):
            return templates[english].format(*(_clause(value, templates) for value in found.groups()))
    return clause
