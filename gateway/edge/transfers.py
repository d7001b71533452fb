"""The reads and writes on a host's inbox that keep it in step with the edge. None uses the network."""

import socket
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ingress.config.accounts import Intake
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.edge import events as edge_events
from ingress.edge.leases import Lease
from ingress.inbox import edge_links, edge_records, events, intake, merging, payloads
from ingress.inbox.edge_records import Record
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import IllegalMove
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.platform.digests import event_id, mask, short


class Changes(NamedTuple):
    # The number of the latest change that is included.
    up_to: int
    records: list[dict[str, Any]]
    # Whether the limit may have left some out.
    more: bool


def changed_records(inbox: Inbox, after: int, limit: int) -> Changes:
    """The present record of each event that is named by the first `limit` changes since `after`."""
    records: dict[str, Record] = {}
    with inbox.reading():
        changes = edge_links.changes(inbox, after, limit)
        for seq, ingress_id in dict.fromkeys((seq, ingress_id) for _, seq, ingress_id in changes):
            if not (event := events.get(inbox, seq)):
                records[ingress_id] = Record()
            elif edge_links.credential_of(inbox, seq):
                # Merged events finish when their leader does, without any change of their own.
                for one in (event, *merging.merged_into(inbox, seq)):
                    records[one.id] = edge_records.record_of(inbox, one)
    rows = [
        {"id": ingress_id, "record": state, "answer": answer and edge_events.encode(answer)}
        for ingress_id, (state, answer) in records.items()
    ]
    return Changes(changes[-1][0] if changes else after, rows, more=len(changes) == limit)


class Uploads(NamedTuple):
    """Events that are not linked yet, each with its account's key at the edge."""

    shared: list[tuple[Event, str]]
    # These will never run, so the edge need not know of them.
    local_only: list[tuple[Event, str]]


def to_upload(inbox: Inbox, settings: Settings, leased: Collection[str], limit: int) -> Uploads:
    """The oldest ones. An account whose settings cannot be read is left out, so that it delays no other."""
    view, unreadable = settings.settled(), set[str]()
    while True:
        found = Uploads([], [])
        for event in edge_links.unlinked(inbox, limit, except_credentials=unreadable):
            try:
                account = view.accounts.with_credential(event.credential)
            except Unreadable:
                unreadable.add(event.credential)
                break
            if not account or edge_links.is_finished(inbox, event):
                found.local_only.append((event, event.credential))
            elif account.credential in leased:
                found.shared.append((event, account.credential))
        else:
            return found


def row_to_upload(inbox: Inbox, event: Event, credential: str) -> edge_events.Row:
    """For an event that came by the direct webhook, or that was here before [edge] was set."""
    payload = payloads.get(inbox, event.merged_into or event.seq)
    state = edge_records.record_of(inbox, event).state
    for part in payload.parts if payload else ():
        if event_id(event.account, part.fields["webhookEventId"]) == event.id:
            return edge_events.row(event.account, part, credential, event.received_at) | {"record": state}
    return {
        **{name: getattr(event, name) for name in ("id", "chat", "kind", "received_at")},
        "credential": credential,
        "sender": mask(event.sender),
        "record": state,
    }


def apply_leases(inbox: Inbox, leases: Mapping[str, Lease]) -> None:
    """Store the leases, and drop an account's unfinished events if another host has served it since."""
    known = edge_links.epochs(inbox)
    if taken := sum(one.held and one.previous_epoch > known.get(key, 0) for key, one in leases.items()):
        alerts.report(inbox, alerts.EDGE, "edge_taken_over", host=socket.gethostname(), count=taken)
    for credential, lease in leases.items():
        last = known.get(credential, 0)
        if lease.held and last in (lease.epoch, lease.previous_epoch):
            continue
        if lease.held and lease.previous_epoch < last:
            edge_links.unlink_all(inbox, credential)
        elif count := edge_links.drop_all(inbox, credential):
            inbox.log("info", "edge_events_dropped", count=count)
    edge_links.set_epochs(inbox, {key: lease.epoch if lease.held else 0 for key, lease in leases.items()})


def report_outage(inbox: Inbox) -> None:
    alerts.report(inbox, alerts.EDGE, "edge_unreachable", host=socket.gethostname())


def settle_uploads(
    inbox: Inbox, *, given_away: Collection[Event], local_only: Collection[tuple[Event, str]]
) -> None:
    for event in given_away:
        edge_links.drop(inbox, event)
        inbox.log("info", "event_left_to_edge", ingress_id=short(event.id))
    for event, credential in local_only:
        edge_links.link(inbox, event, credential)


def take(inbox: Inbox, rows: Sequence[Any], names: Mapping[str, str], settings: Intake) -> None:
    """Commit events from the edge to the inbox, in the edge's order."""
    for row in rows:
        if (own := events.with_id(inbox, row.id)) and _is_outdated(inbox, own, row):
            edge_links.drop(inbox, own)
            own = None
        if not own:
            try:
                with inbox.savepoint():
                    _store(inbox, row, names[row.credential], settings)
            except (ValueError, LookupError, TypeError, AttributeError, IllegalMove):
                # One unreadable row must not stop the later rows from being taken.
                edge_records.adopt_damaged(inbox, row)
        event = events.with_id(inbox, row.id)
        assert event
        edge_links.link(inbox, event, row.credential)


def _is_outdated(inbox: Inbox, own: Event, row: Any) -> bool:
    """Whether the inbox's copy of the event must be replaced by the edge's copy."""
    if edge_links.credential_of(inbox, own.seq) or edge_links.is_finished(inbox, own):
        return False
    # Either another host has worked on the event, or earlier events of its chat have been stored behind it.
    return row.epoch > 0 or (not own.snapshot and edge_links.is_overtaken(inbox, own))


def _store(inbox: Inbox, row: Any, account_name: str, settings: Intake) -> None:
    if row.content is None:
        edge_records.adopt_erased(inbox, row)
        return
    destination, line_event = edge_events.unpack(row.content)
    envelope = intake.Envelope(
        destination,
        [(line_event, line_event.dump())],
        row.credential,
        row.received_at,
        account_name,
        # A host that has had the event before has queued its copies too.
        () if row.record else settings.copies,
        settings.keep_payloads,
    )
    intake.accept(inbox, envelope)
    if not (event := events.with_id(inbox, row.id)):
        raise ValueError("the content is another event's")
    edge_records.adopt(inbox, event, Record(row.record, row.answer))
