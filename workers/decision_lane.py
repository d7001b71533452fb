"""Events that act on an earlier one. They take effect in the claim itself, and never wait in line."""

from typing import cast

from ingress.config import messages
from ingress.delivery import button
from ingress.inbox import decisions, halts, tokens, transitions
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.routing.intent import Intent
from workers.jobs import Notice, Request

_APPLIED = {
    "approved": messages.APPROVED,
    "denied": messages.DENIED,
    "answered": messages.ANSWERED,
}
_NOT_APPLIED = {
    "unknown_request": (Reason.DECISION_UNKNOWN_REQUEST, messages.REQUEST_UNKNOWN),
    "no_longer_pending": (Reason.DECISION_NO_LONGER_PENDING, messages.REQUEST_CLOSED),
    "wrong_kind": (Reason.DECISION_WRONG_KIND, messages.REQUEST_WRONG_KIND),
}


def apply(inbox: Inbox, request: Request, wanted: Intent) -> Notice:
    event = request.event
    if wanted.kind == "pickup":
        transitions.complete(inbox, event, Reason.PICKUP_TAP)
        wording = request.grant.wording
        new_button = button.card(wording) if tokens.answer_is_coming(inbox, event.chat) else []
        return Notice(event, request.payload.reply_token, new_button, button.nothing_waiting(wording))
    if wanted.kind == "decision":
        choice = cast(decisions.Choice, wanted.name)
        result = decisions.decide(inbox, event, wanted.request_id, choice, wanted.argument)
        reason, text = _NOT_APPLIED.get(result) or (Reason.DECISION_APPLIED, _APPLIED[choice])
    elif wanted.name == "stop":
        halts.halt(inbox, event.chat)
        reason, text = Reason.HALT_APPLIED, messages.HALTED
    else:
        halts.resume(inbox, event.chat)
        reason, text = Reason.RESUME_APPLIED, messages.RESUMED
    transitions.complete(inbox, event, reason)
    return request.notice(request.say(text))
