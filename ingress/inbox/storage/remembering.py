"""Reads that give the same result for a whole batch of events, and so are made once in a transaction."""

import functools
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from ingress.inbox.storage.connection import Inbox

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def remembered(read: Callable[[Inbox, *Arguments], T]) -> Callable[[Inbox, *Arguments], T]:
    """Cache a read until the transaction ends. This is safe, because no other connection can write meanwhile.

    Code that changes what `read` reads must call `inbox.clear_remembered()`.
    Callers must not change the result.
    """

    @functools.wraps(read)
    def remembering(inbox: Inbox, /, *arguments: *Arguments) -> T:
        if (results := inbox.remembered) is None:
            return read(inbox, *arguments)
        if (key := (read, arguments)) not in results:
            result = results[key] = read(inbox, *arguments)
            return result
        return results[key]  # type: ignore[no-any-return]

    return remembering
