"""Admission's first check: an event waits while its account cannot answer it."""

from ingress.config.schema import Mistake, Unreadable
from ingress.config.settings import View
from ingress.inbox import holds
from ingress.inbox.events import Event
from ingress.inbox.holds import Hold
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.routing import channels
from ingress.routing.snapshot import Changed, revalidate


def hold_for(inbox: Inbox, view: View, event: Event) -> Hold | None:
    """The hold that the event has to wait for, which this places if it is not in force yet."""
    if event.lane == "decision":
        # A decision or a !STOP takes effect even if it cannot be confirmed in the chat.
        return None
    try:
        if event.reason is Reason.SETTINGS_MISTAKE:
            # Admission does not otherwise check the route of an event whose answer is saved.
            revalidate(view, inbox, event)
        account = channels.account_of(view, inbox, event)
    except Mistake as mistake:
        return for_mistake(inbox, mistake)
    except (Unreadable, Changed):
        # The snapshot check meets the same error, and deals with it.
        return None
    if account and (pause := holds.get(inbox, "account", account.name)):
        return pause
    if account and (fault := channels.token_fault(inbox, account, event.account)):
        return holds.place(inbox, "token", account.name, fault)
    return None


def for_mistake(inbox: Inbox, mistake: Mistake) -> Hold:
    return holds.place(inbox, "settings", mistake.subject, Reason.SETTINGS_MISTAKE.value, str(mistake))
