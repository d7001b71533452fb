"""Exponential backoff."""


def doubling(failures: int, *, first: float, longest: float) -> float:
    """The seconds to wait: `first`, doubled for each earlier failure, and at most `longest`."""
    # The exponent is limited, because a float overflows after about a thousand failures.
    return min(longest, first * (1 << min(failures, 30)))
