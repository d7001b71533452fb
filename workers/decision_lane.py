"""Events that act on an earlier one. They take effect in the claim itself, and never wait in line."""

from functools import partial
from typing import cast

from ingress.delivery import button
from ingress.inbox import decisions, events, marks, tokens
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import ChatText
from ingress.routing.intent import Intent
from workers.job import Job, Work

_SAID = {
    "approved": ChatText("Approved."),
    "denied": ChatText("Denied."),
    "answered": ChatText("Got your answer."),
    "unknown_request": ChatText("There is no such request for you to decide."),
    "no_longer_pending": ChatText("That request has been decided, or has lapsed."),
    "wrong_kind": ChatText("Please answer that request in the way its card shows."),
    "stop": ChatText("This conversation is halted. Send !RESUME to go on."),
    "resume": ChatText("This conversation has resumed."),
}


def apply(inbox: Inbox, job: Job, wanted: Intent) -> Work:
    event = job.event
    if wanted.kind == "pickup":
        events.move(inbox, event, "completed", "pickup_tap")
        coming = tokens.answer_is_coming(inbox, event.chat)
        token, language = job.payload.reply_token, job.grant.view.language
        return lambda slot: button.answer_tap(
            slot.process.notices, event, token, language, more_coming=coming
        )
    said = wanted.name
    if wanted.kind == "decision":
        result = decisions.decide(
            inbox, event, wanted.request_id, cast(decisions.Verdict, said), wanted.argument
        )
        said = said if result == "applied" else result
        events.move(inbox, event, "completed", f"decision_{result}")
    elif said == "stop":
        marks.put(inbox, "halted", event.chat, inbox.now)
        events.move(inbox, event, "completed", "halt_applied")
    else:
        marks.drop(inbox, "halted", event.chat)
        events.move(inbox, event, "completed", "resume_applied")
    return partial(job.reply_notice, text=job.say(_SAID[said]))


def is_halted(inbox: Inbox, chat: str) -> bool:
    return marks.get(inbox, "halted", chat) is not None
