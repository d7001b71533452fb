"""Giving a chat to staff, and back to its employee. Each function is a step of a transaction."""

from ingress.config import messages
from ingress.config.employee import HandoverSettings
from ingress.config.settings import View
from ingress.inbox import chats, events, handovers, staff_messages
from ingress.inbox.events import Event
from ingress.inbox.handovers import Cause, Handover
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts
from ingress.platform.digests import mask, short


def begin(inbox: Inbox, view: View, event: Event, settings: HandoverSettings, cause: Cause) -> Handover:
    """A chat that is with staff already stays as it is. The caller sees that the customer is told."""
    if found := handovers.get(inbox, event.chat):
        return found
    handover = Handover(
        event.chat, event.seq, cause, inbox.now, inbox.now + settings.minutes * 60, None, False
    )
    handovers.put(inbox, handover)
    chats.add(inbox, event)
    # The name is asked for again, since it may have changed.
    chats.set_name(inbox, event.chat, None)
    handovers.unblock_chat(inbox, event.chat)
    _alert(inbox, view, event, cause)
    return handover


def tell_customer(inbox: Inbox, handover: Handover, event: Event) -> None:
    """Queue the notice, unless the customer has had it."""
    if not handover.told:
        handovers.put(inbox, handover._replace(told=True))
        _queue_notice(inbox, handover, event, messages.HANDOVER)


def note_staff(inbox: Inbox, handover: Handover, settings: HandoverSettings) -> Handover:
    """Staff have taken the chat or written in it, so its time starts again."""
    handover = handover._replace(staff_at=inbox.now, ends_at=inbox.now + settings.minutes * 60)
    handovers.put(inbox, handover)
    return handover


def end(inbox: Inbox, view: View, handover: Handover, *, timed_out: bool = False) -> None:
    handovers.remove(inbox, handover.chat)
    if not view.config.transcripts.enabled:
        chats.set_name(inbox, handover.chat, None)
    if timed_out and handover.staff_at is None and (chat := chats.get(inbox, handover.chat)):
        _queue_notice(inbox, handover, chat.latest, messages.HANDOVER_UNANSWERED)
        _alert(inbox, view, chat.latest, "nobody_came")


def any_due(inbox: Inbox) -> bool:
    return bool(
        handovers.overdue(inbox)
        or handovers.untold(inbox)
        or handovers.blocked_chats(inbox)
        or staff_messages.any_expired_token(inbox)
    )


def do_what_is_due(inbox: Inbox, view: View) -> None:
    for handover in handovers.overdue(inbox):
        end(inbox, view, handover, timed_out=True)
    for handover in handovers.untold(inbox):
        if event := events.get(inbox, handover.seq):
            tell_customer(inbox, handover, event)
    for chat in handovers.blocked_chats(inbox):
        handovers.unblock_chat(inbox, chat)
    staff_messages.drop_expired_tokens(inbox)


def _queue_notice(inbox: Inbox, handover: Handover, event: Event, notice: messages.NoticeText) -> None:
    staff_messages.add(inbox, event, event.credential, f"{notice.name}:{handover.since}", notice=notice.name)


def _alert(inbox: Inbox, view: View, event: Event, reason: str) -> None:
    link = f"{view.config.gateway.dashboard_address}/conversations/{event.chat}"
    facts = {"conversation": mask(event.conversation), "ingress_ids": [short(event.id)], "link": link}
    alerts.report(inbox, alerts.HANDOVER, reason, **facts)
