"""Reply tokens that are wanted by someone other than their event's worker."""

from ingress.inbox import events, lookup, updates
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import RUNNING, Status
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import REPLY_SECONDS
from ingress.platform.digests import digest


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
    found = events.select(inbox, "WHERE token_digest = ?", token_digest(credential, reply_token))
    return found[-1] if found else None


def about_to_expire(inbox: Inbox, margin: float, limit: int) -> list[Event]:
    """Events that are owed an answer, have none yet, and whose token has under `margin` seconds left."""
    # The second half finds an old leader that holds the fresh token of a message merged into it.
    clauses = """
        WHERE seq IN (
            SELECT seq FROM ingress_events WHERE status != 'completed' AND status = 'ready' AND seq > ifnull(
                (SELECT seq FROM ingress_events WHERE received_at < ? ORDER BY seq DESC LIMIT 1), 0)
            UNION ALL
            SELECT seq FROM ingress_events
            WHERE status != 'completed' AND status IN ('claimed', 'dispatching')
        )
        AND deadline BETWEEN ? AND ? AND queued AND snapshot IS NOT NULL AND kind != 'sticker'
        AND (message_id IS NOT NULL OR kind = 'postback')
        AND NOT EXISTS (SELECT 1 FROM ingress_answers WHERE seq = e.seq) LIMIT ?
    """
    return events.select(inbox, clauses, inbox.now - REPLY_SECONDS, inbox.now, inbox.now + margin, limit)


def spend(inbox: Inbox, event: Event) -> None:
    updates.amend(inbox, event, deadline=0)


def answer_is_coming(inbox: Inbox, chat: str) -> bool:
    head = lookup.head(inbox, chat)
    return head is not None and head.status in (Status.READY, *RUNNING)
