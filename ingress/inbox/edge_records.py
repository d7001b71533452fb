"""The record that the edge keeps of an unfinished event, and what another host makes of that record."""

from typing import Any, NamedTuple

from ingress.inbox import answers, edge_links, events, payloads, runs, updates
from ingress.inbox.answers import Answer
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, REASON_BY_CODE, STATUS_BY_CODE, Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.updates import Columns

# The columns of an event, and of its answer, that are the same on whichever host has it.
_EVENT_COLUMNS = ("later_run_id", "run_action", "repeats", "deadline")
_ANSWER_COLUMNS = ("run_id", "failure_reason", "completed_reason", "sent", "in_flight", "tries")


class Record(NamedTuple):
    # None if the event is finished. It holds no text and no LINE id.
    state: dict[str, Any] | None = None
    # The reply token and the content of an answer that is being sent, on two lines.
    answer: bytes | None = None


def record_of(inbox: Inbox, event: Event) -> Record:
    if edge_links.is_finished(inbox, event):
        return Record()
    state = {name: getattr(event, name) for name in ("status", "reason", "lane", "queued", *_EVENT_COLUMNS)}
    if event.status is Status.QUARANTINED and _is_restored(inbox, event):
        state["reason"] = Reason.RESTORED_FROM_BACKUP
    if event.merged_into and (leader := events.get(inbox, event.merged_into)):
        state["merged_into"] = leader.id
    if event.status in PARKED or not (answer := answers.get(inbox, event.seq)):
        return Record(state)
    # The turn is over, and LINE may have shown its answer. Only that same answer may be sent by itself.
    state |= {"status": Status.DISPATCHING, "repeats": None}
    if answer.outcome or answer.in_flight == "pickup" or answers.may_quote_unsent(inbox, event):
        return Record(state)
    state["answer"] = {name: getattr(answer, name) for name in _ANSWER_COLUMNS}
    return Record(state, answer.reply_token.encode().hex().encode() + b"\n" + answer.content)


def adopt(inbox: Inbox, event: Event, record: Record) -> None:
    """Put a newly stored event into the state in which its previous host left it."""
    if not (state := record.state):
        return
    columns: Columns = {name: state[name] for name in _EVENT_COLUMNS}  # type: ignore[assignment]
    event = updates.amend(inbox, event, **columns)
    # The age of a later run is counted from this.
    inbox.db.execute("UPDATE ingress_events SET updated_at = ? WHERE seq = ?", (inbox.now, event.seq))
    status, reason = STATUS_BY_CODE[state["status"]], REASON_BY_CODE.get(state["reason"])
    if status in PARKED:
        # The saved answer of a parked event stays on the old host, so a reason that promises to send it no
        # longer fits.
        kept = reason if reason and not reason.rule.awaits_token else Reason.HOST_LOST
        updates.move(inbox, event, status, kept, lane=state["lane"], queued=state["queued"])
    elif status is Status.MERGED:
        _adopt_merged(inbox, event, events.with_id(inbox, state["merged_into"]))
    elif status is Status.DISPATCHING:
        _adopt_started(inbox, event, state, record.answer)


def adopt_erased(inbox: Inbox, row: Any) -> None:
    """Store an event whose text the edge no longer has, so that it ends where an operator can see it."""
    event = _store_without_text(inbox, row)
    state = row.record or {"status": Status.READY}
    if row.erased == "unsent":
        updates.move(inbox, event, Status.CLOSED, Reason.UNSENT)
    elif row.erased == "forgotten":
        updates.move(inbox, event, Status.CLOSED, Reason.FORGOTTEN)
        # The digest of a one-to-one chat would still lead to the person.
        inbox.db.execute("UPDATE ingress_events SET chat = '' WHERE seq = ?", (event.seq,))
    elif state.get("run_action") == "replay":
        # It was finished once, and its text is only on the lost host. Its chat need not wait for it.
        updates.move(inbox, event, Status.UNDELIVERED, Reason.HOST_LOST)
    elif state["status"] in PARKED:
        adopt(inbox, event, Record(state))
    elif state["status"] in (Status.DISPATCHING, Status.MERGED):
        updates.move(inbox, event, Status.UNCERTAIN, Reason.HOST_LOST)
    else:
        updates.move(inbox, event, Status.QUARANTINED, Reason.PAYLOAD_RETENTION_EXPIRED)


def adopt_damaged(inbox: Inbox, row: Any) -> None:
    status = Status.UNCERTAIN if row.record else Status.FAILED_BEFORE_DISPATCH
    updates.move(inbox, _store_without_text(inbox, row), status, Reason.EVENT_DAMAGED)


def _store_without_text(inbox: Inbox, row: Any) -> Event:
    inbox.db.execute(
        "INSERT INTO ingress_events (id, account, conversation, sender, chat, kind, received_at, updated_at,"
        " deadline, credential) VALUES (?, '', '', '', ?, ?, ?, ?, 0, ?)",
        (row.id, row.chat, row.kind, row.received_at, inbox.now, row.credential),
    )
    event = events.with_id(inbox, row.id)
    assert event
    return event


def _is_restored(inbox: Inbox, event: Event) -> bool:
    return bool(inbox.db.execute("SELECT restored FROM ingress_events WHERE seq = ?", (event.seq,)).get)


def _adopt_started(inbox: Inbox, event: Event, state: dict[str, Any], saved: bytes | None) -> None:
    if saved:
        # It is sent again with the same reply token or retry key, so LINE shows it only once.
        token, _, content = saved.partition(b"\n")
        token_text = bytes.fromhex(token.decode()).decode()
        answer = Answer(event.seq, content=content, reply_token=token_text, **state["answer"])
        answers.put(inbox, answers.with_parsed_reasons(answer))
        # An event that has had an attempt is never merged into an earlier one.
        updates.amend(inbox, event, attempt=1)
    elif event.repeats:
        # The lost host recorded no answer, so it has sent none, and can no longer send one.
        updates.amend(inbox, event, **runs.repeat(inbox, event, Reason.HOST_LOST, spend=True))
    else:
        updates.move(inbox, event, Status.UNCERTAIN, Reason.HOST_LOST)


def _adopt_merged(inbox: Inbox, event: Event, leader: Event | None) -> None:
    shared, own = leader and payloads.get(inbox, leader.seq), payloads.get(inbox, event.seq)
    if not (leader and shared and own):
        updates.move(inbox, event, Status.UNCERTAIN, Reason.HOST_LOST)
    elif leader.status in PARKED or leader.run_action or leader.attempt:
        payloads.put(inbox, leader.seq, Payload(shared.event, [*shared.merged, own.event]))
        updates.move(inbox, event, Status.MERGED, merged_into=leader.seq)
    # Otherwise their shared turn never started, and the event waits in line like any other.
