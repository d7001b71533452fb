"""The last step before anything reaches an operator: no LINE id stays readable, wherever it was typed."""

from typing import Any

from ingress.digests import mask_ids


def masked(value: Any) -> Any:
    """A JSON value with every string in it masked, but for our own hexadecimal ids."""
    if isinstance(value, dict):
        return {key: item if key in _OURS else masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item) for item in value]
    return mask_ids(value) if isinstance(value, str) else value


# A stretch of one may look like a group's id: "c" and 32 digits.
_OURS = frozenset(
    ("id", "ingress_id", "ingress_ids", "request_ingress_id", "run_id", "applied", "skipped_changed")
)
