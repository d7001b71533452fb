"""A message from staff is stored as an event, so it is ordered, saved and sent like any other answer."""

from ingress.inbox import events, intake, updates
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import FROM_STAFF, LineEvent
from ingress.platform.digests import digest, event_id

# A reply token with less time left than this is not used.
_MARGIN_SECONDS = 2


def add(inbox: Inbox, of_chat: Event, credential: str, key: str, **content: str) -> str:
    """Queue it behind the chat's other events, and return its id. The same key queues nothing twice.

    `content` is either `text` and `author`, or the name of a `notice`.
    """
    source = {"userId": of_chat.sender} | ({} if of_chat.one_to_one else {"groupId": of_chat.conversation})
    fields = {"type": FROM_STAFF, "webhookEventId": _own_id(of_chat, key), "source": source}
    event = LineEvent(fields | content)
    intake.accept(inbox, intake.Envelope(of_chat.account, [(event, event.dump())], credential, inbox.now))
    return id_of(of_chat, key)


def id_of(of_chat: Event, key: str) -> str:
    return event_id(of_chat.account, _own_id(of_chat, key))


def latest(inbox: Inbox, chat: str, limit: int) -> list[Event]:
    """Oldest first."""
    clauses = (
        f"INDEXED BY events_from_staff WHERE chat = ? AND kind = '{FROM_STAFF}' ORDER BY seq DESC LIMIT ?"
    )
    return events.select(inbox, clauses, chat, limit)[::-1]


def keep_token(inbox: Inbox, event: Event, token: str) -> None:
    """Leave the reply token of an event that gets no answer for staff to use. Raises Stale."""
    if token and (deadline := events.require_current(inbox, event)) > inbox.now:
        inbox.db.execute(
            "INSERT OR REPLACE INTO ingress_spare_tokens VALUES (?, ?, ?, ?)",
            (event.chat, event.seq, token, deadline),
        )


def take_token(inbox: Inbox, event: Event) -> tuple[Event, str]:
    """Give the event the chat's spare token that expires first. The token is empty if there is none."""
    query = """
        DELETE FROM ingress_spare_tokens WHERE chat = ?1 AND seq = (
            SELECT seq FROM ingress_spare_tokens WHERE chat = ?1 AND deadline > ?2 ORDER BY deadline LIMIT 1)
        RETURNING token, deadline
    """
    token, deadline = inbox.db.execute(query, (event.chat, inbox.now + _MARGIN_SECONDS)).get or ("", 0)
    return updates.amend(inbox, event, deadline=deadline), token


def free_until(inbox: Inbox, chat: str) -> float | None:
    """Until when the next message from staff goes by Reply. None if it goes by Push."""
    query = f"""
        SELECT max(deadline) - ?3 FROM ingress_spare_tokens WHERE chat = ?1 AND deadline > ?2 + ?3
        HAVING count(*) > (
            SELECT count(*) FROM ingress_events INDEXED BY events_blocking
            WHERE chat = ?1 AND blocking AND kind = '{FROM_STAFF}' AND status != 'dispatching')
    """
    until: float | None = inbox.db.execute(query, (chat, inbox.now, _MARGIN_SECONDS)).get
    return until


def any_expired_token(inbox: Inbox) -> bool:
    query = "SELECT 1 FROM ingress_spare_tokens WHERE deadline < ? LIMIT 1"
    return inbox.has_row(query, inbox.now)


def drop_expired_tokens(inbox: Inbox) -> None:
    inbox.db.execute("DELETE FROM ingress_spare_tokens WHERE deadline < ?", (inbox.now,))


def _own_id(of_chat: Event, key: str) -> str:
    """The id that takes the place of LINE's webhookEventId."""
    return digest(FROM_STAFF, of_chat.chat, key)
