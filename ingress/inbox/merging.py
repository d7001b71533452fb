"""Answering consecutive messages in one turn, and undoing that when the turn never starts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ingress.inbox import events, payloads, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent
from ingress.platform.digests import event_id

MAX_MESSAGES = 5

_BEHIND = "SELECT seq FROM ingress_events WHERE chat = ? AND blocking AND seq > ? ORDER BY seq LIMIT ?"


class Follower(NamedTuple):
    event: Event
    content: LineEvent


def waiting_behind(inbox: Inbox, leader: Event, limit: int) -> Iterator[Follower]:
    """The events right behind `leader` whose state allows a merge. Their content is not checked here."""
    for seq in inbox.column(_BEHIND, leader.chat, leader.seq, limit):
        try:
            follower, own = events.get(inbox, seq), payloads.get(inbox, seq)
        except UnicodeDecodeError:
            return
        # A damaged follower ends the merge. It is parked by itself when its turn comes.
        if not (follower and own):
            return
        alike = follower.status is Status.READY and follower.snapshot == leader.snapshot
        # One that has been claimed before may have an answer of its own.
        if not alike or follower.run_action or follower.attempt:
            return
        yield Follower(follower, own.event)


def any_behind(inbox: Inbox, event: Event) -> bool:
    return inbox.has_row(_BEHIND, event.chat, event.seq, 1)


def merge(
    inbox: Inbox, leader: Event, payload: Payload, followers: Sequence[Follower]
) -> tuple[Event, Payload]:
    """Merge the followers into the leader, which gets the reply deadline of the newest."""
    if not followers:
        return leader, payload
    for follower in followers:
        updates.move(inbox, follower.event, Status.MERGED, merged_into=leader.seq)
    payload = Payload(payload.event, [follower.content for follower in followers])
    payloads.put(inbox, leader.seq, payload)
    return updates.amend(inbox, leader, deadline=followers[-1].event.deadline), payload


def unmerge(inbox: Inbox, leader: Event) -> Event:
    """Undo a merge: each merged message gets its own payload and its place in line back."""
    followers = {follower.id: follower for follower in merged_into(inbox, leader.seq)}
    if not followers or (payload := payloads.get(inbox, leader.seq)) is None:
        return leader
    for part in payload.merged:
        if follower := followers.get(event_id(leader.account, part.fields["webhookEventId"])):
            payloads.put(inbox, follower.seq, Payload(part, []))
            if part.unsent:
                updates.move(inbox, follower, Status.CLOSED, Reason.UNSENT, merged_into=None)
            else:
                updates.move(inbox, follower, Status.READY, merged_into=None)
    payloads.put(inbox, leader.seq, Payload(payload.event, []))
    return updates.amend(inbox, leader, deadline=payload.event.reply_deadline(leader.received_at))


def merged_into(inbox: Inbox, seq: int) -> list[Event]:
    return events.select(inbox, "WHERE merged_into = ? ORDER BY seq", seq)
