"""Lists that are read a page at a time, newest first."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# The first page is the one before this number, which is higher than that of any row.
NEWEST = 1 << 62


def split(rows: list[T], size: int, number_of: Callable[[T], int]) -> tuple[list[T], int | None]:
    """Returns the page, and the number before which the next page starts, or None if there is no next page.

    The caller reads one row more than `size`, which shows whether there is one.
    """
    return rows[:size], number_of(rows[size - 1]) if len(rows) > size else None
