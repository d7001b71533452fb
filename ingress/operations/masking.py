"""The last step before anything reaches an operator: no LINE id stays readable, wherever it was typed."""

import re
from typing import Any

from ingress.platform.digests import mask_ids

# Event ids are left alone, because a part of one can look like a group's id: "c" and 32 hex digits.
_INGRESS_ID = re.compile(r"\b([0-9a-f]{64})\b", re.ASCII)


def masked(value: Any) -> Any:
    """A JSON value with every string in it masked."""
    if isinstance(value, dict):
        return {key: masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item) for item in value]
    if not isinstance(value, str):
        return value
    return "".join(part if n % 2 else mask_ids(part) for n, part in enumerate(_INGRESS_ID.split(value)))
