"""Erasing a message that its sender took back."""

from ingress.inbox import answers, copies, events, kept, merging, payloads, transitions, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, RUNNING, Reason, Status
from ingress.inbox.storage.connection import Inbox


def record(inbox: Inbox, chat: str, message_id: str) -> None:
    inbox.db.execute(
        "INSERT OR IGNORE INTO ingress_unsent VALUES (?, ?, ?, 0)", (chat, message_id, inbox.now)
    )
    copies.erase_message(inbox, chat, message_id)
    kept.erase_message(inbox, chat, message_id)
    # An edited message has several events.
    for found in events.select(inbox, "WHERE message_id = ? AND +chat = ?", message_id, chat):
        # Read the event again, because erasing an earlier one may have undone its merge.
        erase(inbox, events.get(inbox, found.seq) or found)


def is_unsent(inbox: Inbox, event: Event, message_id: str | None = None) -> bool:
    """Whether the event's own message, or the given message of its chat, was unsent."""
    query = "SELECT 1 FROM ingress_unsent WHERE chat = ? AND message_id = ?"
    return inbox.has_row(query, event.chat, message_id or event.message_id)


def erase(inbox: Inbox, event: Event) -> None:
    holder = events.get(inbox, event.merged_into) if event.merged_into else event
    if holder is None:
        return
    if event.status is not Status.MERGED and _not_started(inbox, event):
        transitions.close_unsent(inbox, merging.unmerge(inbox, event))
        return
    if payload := payloads.get(inbox, holder.seq):
        for part in payload.parts:
            if part.message_id == event.message_id:
                part.erase_message()
        payloads.put(inbox, holder.seq, payload)
    else:
        # A damaged payload cannot be edited, and may still hold the text.
        payloads.drop(inbox, holder.seq)
    # A run that has yet to start will not see the message.
    if holder.status is not Status.READY or answers.exists(inbox, holder.seq):
        answers.note_unsent(inbox, holder)
    if holder.status in RUNNING:
        # A request may be on its way to LINE, so the worker keeps the event. It will send nothing more.
        answers.withdraw(inbox, holder.seq)
    elif holder.status in (*PARKED, Status.READY):
        drop_answer(inbox, holder)


def drop_answer(inbox: Inbox, event: Event) -> Event:
    """For a parked or ready event: an answer that may quote an unsent message is not kept for later."""
    retrying = event.status is Status.READY and answers.exists(inbox, event.seq)
    answers.drop(inbox, event.seq)
    if not retrying and not (event.reason and event.reason.rule.awaits_token):
        return event
    inbox.wake(event.lane)
    payload = payloads.get(inbox, event.seq)
    if payload and not all(part.unsent for part in payload.parts):
        # The turn's other messages are still owed an answer, which a rerun can give.
        return updates.move(inbox, event, Status.UNDELIVERED, Reason.UNSENT)
    return transitions.close_unsent(inbox, event)


def to_erase(inbox: Inbox) -> list[tuple[str, str, bool]]:
    """The chat and id of each unsent message, and whether a running turn may still store a copy of it."""
    query = """
        SELECT chat, message_id, EXISTS (
            SELECT 1 FROM ingress_events e
                JOIN ingress_events holder ON holder.seq = ifnull(e.merged_into, e.seq)
            WHERE e.message_id = u.message_id AND holder.running)
        FROM ingress_unsent u WHERE NOT erased ORDER BY at DESC LIMIT 500
    """
    return list(inbox.db.execute(query))


def mark_erased(inbox: Inbox, chat: str, message_id: str) -> None:
    inbox.db.execute(
        "UPDATE ingress_unsent SET erased = 1 WHERE chat = ? AND message_id = ?", (chat, message_id)
    )


def _not_started(inbox: Inbox, event: Event) -> bool:
    if event.status in (Status.QUARANTINED, Status.FAILED_BEFORE_DISPATCH):
        # Messages that are still merged into it have had a turn, and need consent for another.
        return not merging.merged_into(inbox, event.seq)
    return event.status in (Status.READY, Status.CLAIMED) and not answers.exists(inbox, event.seq)
