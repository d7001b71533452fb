"""Steps on many events in one transaction, so that one bad event cannot hold up or spoil the others."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import apsw

from ingress.inbox import answers, events, payloads, updates
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Damaged
from ingress.inbox.storage.connection import Inbox
from ingress.platform import log, sqlite
from ingress.platform.digests import short

T = TypeVar("T")

# The disk is at fault and not the event, so the whole transaction has to be tried again.
_STORAGE_FAULTS = (apsw.BusyError, *sqlite.STORAGE_ERRORS)


def for_each(inbox: Inbox, seqs: Sequence[int], step: Callable[[int], T]) -> list[T]:
    """Run `step` for each event, all or nothing. An event whose step fails is parked, and has no result.

    A savepoint copies each page that is changed under it, so the events first try to share one. If a step
    fails, all are undone and run again one by one.
    """
    if len(seqs) > 1:
        try:
            with inbox.savepoint():
                return [step(seq) for seq in seqs]
        except _STORAGE_FAULTS:
            raise
        except Exception:
            pass
    results = []
    for seq in seqs:
        try:
            with inbox.savepoint():
                results.append(step(seq))
        except _STORAGE_FAULTS:
            raise
        except Exception as error:
            _park(inbox, seq, error)
    return results


def _park(inbox: Inbox, seq: int, error: Exception) -> None:
    _repair_text(inbox, seq)
    event = events.get(inbox, seq)
    assert event
    damaged = isinstance(error, Damaged | UnicodeDecodeError)
    inbox.log(
        "error",
        "event_unreadable" if damaged else "event_step_failed",
        ingress_id=short(event.id),
        error=log.describe(error),
    )
    reason = Reason.EVENT_DAMAGED if damaged else Reason.INTERNAL_ERROR
    ran = event.status is Status.DISPATCHING or answers.exists(inbox, seq)
    if damaged:
        # Damaged content cannot be run or sent. It is deleted, so that no operator is offered a rerun or a
        # resend.
        answers.drop(inbox, seq)
        if payloads.get(inbox, seq) is None:
            payloads.drop(inbox, seq)
    updates.move(inbox, event, Status.UNCERTAIN if ran else Status.FAILED_BEFORE_DISPATCH, reason)
    inbox.wake(event.lane)


def _repair_text(inbox: Inbox, seq: int) -> None:
    """Replace bytes that are not UTF-8, since a row that has any cannot be listed or closed."""
    for column in events.Event._fields:
        query = (
            f"SELECT CAST({column} AS BLOB) FROM ingress_events WHERE seq = ? AND typeof({column}) = 'text'"
        )
        stored = inbox.db.execute(query, (seq,)).get or b""
        if (text := stored.decode(errors="replace")).encode() != stored:
            inbox.db.execute(f"UPDATE ingress_events SET {column} = ? WHERE seq = ?", (text, seq))
