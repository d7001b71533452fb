"""Reply tokens that are used outside their event's own turn: by a forwarded bot, or for a notice."""

import bisect
from collections.abc import Iterator

from ingress.inbox import credentials, events, lookup, updates
from ingress.inbox.events import COLUMNS, Button, Event
from ingress.inbox.lifecycle import RUNNING, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import REPLY_SECONDS, LineEvent
from ingress.platform.digests import digest

# A redelivered token works for a minute from its redelivery, unless the event is older than this.
_REDELIVERED_SECONDS = 20 * 60
_DELAYS = ", ".join(f"'{reason}'" for reason in Reason if reason.rule.delays_answer)
# Of an event with a saved answer, and otherwise NULL. An answer that has been tried keeps its token.
_HELD_BACK_BY_SETTINGS = """
    SELECT NOT (tries OR sent) AND e.status IN ('ready', 'undelivered')
        AND ifnull(e.reason, '') IN ('settings_mistake', 'employee_paused', 'revalidation_unavailable')
    FROM ingress_answers WHERE seq = e.seq
"""
# A running event is checked whatever its age, because it may have the newer token of a merged message.
_EXPIRING = f"""
    SELECT {COLUMNS},
        e.status IN ('uncertain', 'quarantined', 'undelivered')
        OR EXISTS (SELECT 1 FROM ingress_holds WHERE key = 'runtime:' || e.agent AND lifted_at IS NULL)
        OR EXISTS (
            SELECT 1 FROM ingress_events WHERE chat = e.chat AND head
                AND (status IN ('uncertain', 'quarantined') OR reason IN ({_DELAYS}))
        ) AS delayed
    FROM ingress_events e
    WHERE seq IN (
        SELECT seq FROM ingress_events
        WHERE status != 'completed' AND status IN ('ready', 'uncertain', 'quarantined', 'undelivered')
            AND seq >= ?1 AND deadline BETWEEN ?2 AND ?3
        UNION ALL
        SELECT seq FROM ingress_events WHERE status != 'completed' AND status IN ('claimed', 'dispatching')
    )
    AND deadline BETWEEN ?2 AND ?3 AND lane = 'ordinary' AND (delayed OR NOT ?4)
    AND kind != 'sticker' AND (message_id IS NOT NULL OR kind = 'postback')
    AND ifnull(({_HELD_BACK_BY_SETTINGS}), e.status != 'undelivered')
"""


def token_digest(credential: str, reply_token: str) -> str:
    return digest(credential, reply_token)[:32]


def expect_reply(inbox: Inbox, event: Event, reply_token: str) -> Event:
    """The event is about to be forwarded. The bot's reply will name it only by its token."""
    if not reply_token:
        return event
    return updates.amend(
        inbox, event, token_digest=token_digest(event.credential, reply_token), replied=False
    )


def note_reply(inbox: Inbox, event: Event) -> Event:
    """The bot has used the token, so a second reply with it is refused."""
    return updates.amend(inbox, event, replied=True)


def forwarded_with(inbox: Inbox, credential: str, reply_token: str) -> Event | None:
    """The event may have arrived under earlier or later credentials of the same channel."""
    for one in credentials.of_same_channel(inbox, credential):
        if found := events.select(inbox, "WHERE token_digest = ?", token_digest(one, reply_token)):
            return found[-1]
    return None


def allow_redelivered(inbox: Inbox, event: Event, line_event: LineEvent) -> Event:
    """Let the token of a redelivered event be tried, for as long as LINE says that it may work."""
    if not line_event.reply_token or line_event.timestamp is None:
        return event
    deadline = min(event.received_at + REPLY_SECONDS, line_event.timestamp + _REDELIVERED_SECONDS)
    return updates.amend(inbox, event, deadline=deadline)


def about_to_expire(inbox: Inbox, margin: float, *, only_delayed: bool) -> Iterator[tuple[Event, bool]]:
    """Events that are owed an answer, have none to send, and whose token has under `margin` seconds left.

    With each comes whether its chat is delayed by something other than an ordinary queue or turn.
    """
    values = (_first_seq_since(inbox, inbox.now - REPLY_SECONDS), inbox.now, inbox.now + margin, only_delayed)
    return ((Event.of(row), row[-1]) for row in inbox.db.execute(_EXPIRING, values))


def spend(inbox: Inbox, event: Event, *, on_button: bool) -> None:
    updates.amend(inbox, event, deadline=0, button="sending" if on_button else None)


def record_button(inbox: Inbox, seq: int, *, shown: bool) -> None:
    if event := events.get(inbox, seq):
        updates.amend(inbox, event, button="shown" if shown else None)


def button_of(inbox: Inbox, event: Event) -> Button | None:
    """Read from the database, because it can change while a worker is running the event."""
    button: Button | None = inbox.db.execute(
        "SELECT button FROM ingress_events WHERE seq = ?", (event.seq,)
    ).get
    return button


def _first_seq_since(inbox: Inbox, moment: float) -> int:
    """Events are stored in the order of their arrival, so a binary search needs no index."""
    query = "SELECT received_at FROM ingress_events WHERE seq >= ? ORDER BY seq LIMIT 1"
    last = inbox.db.execute("SELECT ifnull(max(seq), 0) FROM ingress_events").get
    return bisect.bisect_left(
        range(last + 1), moment, key=lambda seq: inbox.db.execute(query, (seq,)).get or moment
    )


def answer_is_coming(inbox: Inbox, chat: str) -> bool:
    head = lookup.head(inbox, chat)
    return head is not None and head.status in (Status.READY, *RUNNING)
