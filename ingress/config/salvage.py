"""What can still be read of a table that has mistakes in it.

It is enough to listen on the right ports, to verify webhooks, to alert the operator and to ask a customer to
wait. No event is routed or answered by it.
"""

import difflib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args

import attrs

from ingress.config import schema
from ingress.config.schema import Table, Unreadable

# Two swapped letters in a key of four still pass.
_LIKENESS = 0.75


def salvage(table: Table, kind: type) -> Table:
    """The table with its misspelt keys corrected, and without the keys whose values cannot be used."""
    types = {field.alias: field.type for field in attrs.fields(kind)}
    unused = [name for name in types if name not in table]
    kept: Table = {}
    for key, value in table.items():
        names = [key] if key in types else nearest(key, unused)
        for name in names:
            with suppress(Unreadable):
                entry = {name: _salvage_value(value, types[name])}
                schema.structure("", entry, kind)
                kept |= entry
    return kept


def nearest(word: str, candidates: Iterable[str]) -> list[str]:
    """The one candidate that is most like the word, if it is close enough to be a typing mistake."""
    return difflib.get_close_matches(word, candidates, 1, _LIKENESS)


def _salvage_value(value: Any, kind: Any) -> Any:
    if isinstance(value, dict) and attrs.has(kind):
        return salvage(value, kind)
    if isinstance(value, list) and (items := get_args(kind)) and attrs.has(items[0]):
        return [salvage(item if isinstance(item, dict) else {}, items[0]) for item in value]
    return value
