"""What staff do with a conversation: take it, write in it, and give it back."""

import uuid

from ingress.config.accounts import Account
from ingress.config.employee import HandoverSettings
from ingress.inbox import events, handovers, staff_messages
from ingress.inbox.chats import Chat
from ingress.operations import actions, audit, conversations, handover
from ingress.operations.conversations import Row, StaffRequest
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


def take(request: StaffRequest, conversation: object) -> Row:
    """Taking a chat that is with staff already starts its time again."""
    chat = request.find(conversation)
    view, settings = request.settings.latest(), _handover_settings(request, chat)
    event = chat.latest._replace(credential=_account(request, chat).credential)
    with request.inbox.transaction():
        begun = handover.begin(request.inbox, view, event, settings, "taken_by_staff")
        handover.tell_customer(request.inbox, handover.note_staff(request.inbox, begun, settings), event)
    return _done(request, chat, "take")


def give_back(request: StaffRequest, conversation: object, since: object = None) -> Row:
    """With `since`, only the handover that began then is ended."""
    chat, view = request.find(conversation), request.settings.latest()
    with request.inbox.transaction():
        if found := handovers.get(request.inbox, chat.latest.chat):
            if since is not None and str(since) != str(found.since):
                raise Refused(_ANOTHER(request.language), "conflict")
            handover.end(request.inbox, view, found)
    return _done(request, chat, "give_back")


def send(request: StaffRequest, conversation: object, text: object, key: object = None) -> Row:
    """It takes the chat too. A call that repeats the `key` and the text sends nothing more."""
    if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT):
        raise Refused(_BAD_TEXT(request.language, limit=MAX_TEXT), "invalid_params")
    key = f"{actions.text(request.language, 'key', key, 100) or uuid.uuid4()}:{text}"
    chat, inbox, view = request.find(conversation), request.inbox, request.settings.latest()
    event, settings, account = chat.latest, _handover_settings(request, chat), _account(request, chat)
    ingress_id = staff_messages.id_of(event, key)
    with inbox.transaction():
        if events.with_id(inbox, ingress_id):
            return conversations.summary(request, chat) | {"ingress_id": ingress_id, "duplicate": True}
        route = "reply" if staff_messages.free_until(inbox, event.chat) else "push"
        # The message itself tells the customer that a person is there, so no notice is needed.
        begun = handover.begin(inbox, view, event, settings, "taken_by_staff")._replace(told=True)
        handover.note_staff(inbox, begun, settings)
        staff_messages.add(inbox, event, account.credential, key, text=text.strip(), author=request.actor)
    return _done(request, chat, "send", ingress_id=ingress_id, expected_route=route)


def _handover_settings(request: StaffRequest, chat: Chat) -> HandoverSettings:
    employee = request.settings.latest().employee(chat.latest.agent or "")
    if not (employee and employee.settings.handover):
        raise Refused(_OFF(request.language), "handover_disabled")
    return employee.settings.handover


def _account(request: StaffRequest, chat: Chat) -> Account:
    """The channel's secret may have been replaced since the customer last wrote."""
    view, event = request.settings.latest(), chat.latest
    if not view.access.decide(event.sender, event.conversation).allowed:
        raise Refused(_NOT_ALLOWED(request.language), "access_denied")
    if account := channels.current_account(view, request.inbox, event):
        return account
    raise Refused(_NO_ACCOUNT(request.language), "conflict")


def _done(request: StaffRequest, chat: Chat, action: str, **facts: object) -> Row:
    details: Row = {"actor": request.actor, "action": action, "conversation": chat.masked, **facts}
    audit.record(request.settings.home, AUDITED_AS, agent_id=chat.latest.agent, outcome="applied", **details)
    return conversations.summary(request, chat) | facts
