"""Events that act on an earlier one. They take effect in the claim itself, and never wait in line."""

from typing import cast

from ingress.delivery import button
from ingress.inbox import decisions, halts, tokens, transitions
from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import ChatText
from ingress.routing.intent import Intent
from workers.jobs import Notice, Request

_APPLIED = {
    "approved": ChatText("Approved."),
    "denied": ChatText("Denied."),
    "answered": ChatText("Got your answer."),
}
_NOT_APPLIED = {
    "unknown_request": (
        Reason.DECISION_UNKNOWN_REQUEST,
        ChatText("There is no such request for you to decide."),
    ),
    "no_longer_pending": (
        Reason.DECISION_NO_LONGER_PENDING,
        ChatText("That request has been decided, or has lapsed."),
    ),
    "wrong_kind": (
        Reason.DECISION_WRONG_KIND,
        ChatText("Please answer that request in the way its card shows."),
    ),
}
_HALTED = ChatText("This conversation is halted. Send !RESUME to go on.")
_RESUMED = ChatText("This conversation has resumed.")


def apply(inbox: Inbox, request: Request, wanted: Intent) -> Notice:
    event = request.event
    if wanted.kind == "pickup":
        transitions.complete(inbox, event, Reason.PICKUP_TAP)
        language = request.grant.view.language
        new_button = button.card(language) if tokens.answer_is_coming(inbox, event.chat) else []
        return Notice(event, request.payload.reply_token, new_button, button.nothing_waiting(language))
    if wanted.kind == "decision":
        verdict = cast(decisions.Verdict, wanted.name)
        result = decisions.decide(inbox, event, wanted.request_id, verdict, wanted.argument)
        reason, text = _NOT_APPLIED.get(result) or (Reason.DECISION_APPLIED, _APPLIED[verdict])
    elif wanted.name == "stop":
        halts.halt(inbox, event.chat)
        reason, text = Reason.HALT_APPLIED, _HALTED
    else:
        halts.resume(inbox, event.chat)
        reason, text = Reason.RESUME_APPLIED, _RESUMED
    transitions.complete(inbox, event, reason)
    return request.notice(request.say(text))
