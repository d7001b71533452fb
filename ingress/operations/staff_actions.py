"""What staff do with a conversation: take it, write in it, and give it back."""

import uuid

from ingress.config.accounts import Account
from ingress.config.employee import HandoverSettings
from ingress.inbox import events, handovers, staff_messages
from ingress.inbox.chats import Chat
from ingress.operations import actions, audit, conversations, handover
from ingress.operations.conversations import Desk, Row
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText
from ingress.routing import channels

AUDITED_AS = "conversation_action"
MAX_TEXT = 5000

_OFF = OperatorText("this needs a [handover] table in the employee's agent.toml")
_NO_ACCOUNT = OperatorText("the account of this conversation is no longer in config.toml")
_NOT_ALLOWED = OperatorText("access.toml no longer lets this conversation in")
_BAD_TEXT = OperatorText("a message must have from 1 to {limit} characters")
_ANOTHER = OperatorText("the customer has asked for staff again since you opened this page")


def take(desk: Desk, conversation: object) -> Row:
    """Taking a chat that is with staff already starts its time again."""
    chat = desk.find(conversation)
    view, settings = desk.settings.latest(), _handover_settings(desk, chat)
    event = chat.latest._replace(credential=_account(desk, chat).credential)
    with desk.inbox.transaction():
        begun = handover.begin(desk.inbox, view, event, settings, "taken_by_staff")
        handover.tell_customer(desk.inbox, handover.note_staff(desk.inbox, begun, settings), event)
    return _done(desk, chat, "take")


def give_back(desk: Desk, conversation: object, since: object = None) -> Row:
    """With `since`, only the handover that began then is ended."""
    chat, view = desk.find(conversation), desk.settings.latest()
    with desk.inbox.transaction():
        if found := handovers.get(desk.inbox, chat.latest.chat):
            if since is not None and str(since) != str(found.since):
                raise Refused(_ANOTHER(desk.language), "conflict")
            handover.end(desk.inbox, view, found)
    return _done(desk, chat, "give_back")


def send(desk: Desk, conversation: object, text: object, key: object = None) -> Row:
    """It takes the chat too. A call that repeats the `key` and the text sends nothing more."""
    if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT):
        raise Refused(_BAD_TEXT(desk.language, limit=MAX_TEXT), "invalid_params")
    key = f"{actions.text(desk.language, 'key', key, 100) or uuid.uuid4()}:{text}"
    chat, inbox, view = desk.find(conversation), desk.inbox, desk.settings.latest()
    event, settings, account = chat.latest, _handover_settings(desk, chat), _account(desk, chat)
    ingress_id = staff_messages.id_of(event, key)
    with inbox.transaction():
        if events.with_id(inbox, ingress_id):
            return conversations.summary(desk, chat) | {"ingress_id": ingress_id, "duplicate": True}
        route = "reply" if staff_messages.free_until(inbox, event.chat) else "push"
        # The message itself tells the customer that a person is there, so no notice is needed.
        begun = handover.begin(inbox, view, event, settings, "taken_by_staff")._replace(told=True)
        handover.note_staff(inbox, begun, settings)
        staff_messages.add(inbox, event, account.credential, key, text=text.strip(), author=desk.actor)
    return _done(desk, chat, "send", ingress_id=ingress_id, expected_route=route)


def _handover_settings(desk: Desk, chat: Chat) -> HandoverSettings:
    employee = desk.settings.latest().employee(chat.latest.agent or "")
    if not (employee and employee.settings.handover):
        raise Refused(_OFF(desk.language), "handover_disabled")
    return employee.settings.handover


def _account(desk: Desk, chat: Chat) -> Account:
    """The channel's secret may have been replaced since the customer last wrote."""
    view, event = desk.settings.latest(), chat.latest
    if not view.access.decide(event.sender, event.conversation).allowed:
        raise Refused(_NOT_ALLOWED(desk.language), "access_denied")
    if account := channels.current_account(view, desk.inbox, event):
        return account
    raise Refused(_NO_ACCOUNT(desk.language), "conflict")


def _done(desk: Desk, chat: Chat, action: str, **facts: object) -> Row:
    who = {"actor": desk.actor, "action": action, "conversation": chat.masked, "outcome": "applied"}
    audit.record(desk.settings.home, AUDITED_AS, severity="info", agent_id=chat.latest.agent, **who, **facts)
    return conversations.summary(desk, chat) | facts
