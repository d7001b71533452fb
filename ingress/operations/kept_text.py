"""Where the text of an event is still stored."""

from typing import Literal

import apsw

from ingress.inbox import kept, lookup
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Status
from ingress.inbox.storage.connection import Inbox
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

Place = Literal["inbox", "replay", "history", "unknown"]

PLACES = {
    "inbox": OperatorText("Kept in the inbox."),
    "replay": OperatorText("Kept for replay."),
    "history": OperatorText("Kept in the conversation's history."),
    "unknown": OperatorText("The conversation's history may have it."),
}
ERASED = OperatorText("Erased")


def places(inbox: Inbox, event: Event, leader: Event | None) -> list[Place]:
    """A merged message is stored with its leader, unless it was unsent."""
    # Imported here, so that `list` and `status` start faster.
    from ingress.conversations.history import History

    carrier = leader if leader and event.status is Status.MERGED else event
    found: list[Place] = []
    if any(stored.has_payload for stored in lookup.with_prefix(inbox, carrier.id)):
        found.append("inbox")
    if kept.exists(inbox, carrier.seq):
        found.append("replay")
    try:
        with History(inbox.home) as history:
            in_history = history.has_text_of(carrier.chat, carrier.id)
    except (apsw.Error, Refused):
        in_history = None
    if in_history is not False:
        found.append("history" if in_history else "unknown")
    return found
