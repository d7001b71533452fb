"""The check before anything is sent: LINE is enabled, and the snapshot still matches."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ingress.config.schema import Mistake, Unreadable
from ingress.config.settings import View
from ingress.config.watched import Unsettled
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.routing.snapshot import Changed, Grant, Paused, revalidate

T = TypeVar("T")

_REREAD_PAUSES = (1, 2, 4)
_SETTLE_PAUSE = 0.1
# Files that are still changing after this many pauses count as unreadable.
_SETTLE_PAUSES = 600


class Withheld(Exception):
    """Nothing may be sent, for this reason code."""

    def __init__(self, reason: Reason, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail


class EmployeePaused(Withheld):
    """Nothing else has changed, so a saved answer may go out once the employee takes messages again."""


def check_before_sending(view: View, inbox: Inbox, event: Event) -> Grant:
    """Raises Withheld, or Unreadable."""
    if not view.config.channel_ingress.line_enabled:
        raise Withheld(Reason.LINE_DISABLED)
    try:
        return revalidate(view, inbox, event)
    except Changed as change:
        kind = EmployeePaused if isinstance(change, Paused) else Withheld
        raise kind(Reason.AUTHORIZATION_CHANGED_BEFORE_DELIVERY, change.detail) from None


async def retry_while_unreadable(check: Callable[[], Awaitable[T]]) -> T:
    """Retry `check` for about seven seconds while the settings cannot be read, and then raise Withheld."""
    rereads = iter(_REREAD_PAUSES)
    for _ in range(_SETTLE_PAUSES):
        try:
            return await check()
        except Mistake as mistake:
            raise Withheld(Reason.SETTINGS_MISTAKE, str(mistake)) from None
        except Unreadable as error:
            if (pause := _SETTLE_PAUSE if isinstance(error, Unsettled) else next(rereads, None)) is None:
                break
        await asyncio.sleep(pause)
    raise Withheld(Reason.REVALIDATION_UNAVAILABLE)
