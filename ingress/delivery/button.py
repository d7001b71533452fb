"""line_late_reply = "button": a token that is about to expire buys a button, whose tap brings a fresh one."""

from ingress.delivery.notices import Notices
from ingress.inbox import payloads, tokens
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import Message, button_card, texts
from ingress.platform.translations import ChatText, Language
from ingress.routing.intent import PICKUP_DATA

MARGIN_SECONDS = 10
_BATCH = 256

_WORKING = ChatText("Still working on it. Tap below in a moment for the answer.")
_LABEL = ChatText("Get the answer")
_NOTHING = ChatText("No answer is waiting. If you have not had yours, please send your message again.")


def any_due(inbox: Inbox) -> bool:
    return bool(tokens.about_to_expire(inbox, MARGIN_SECONDS, 1))


def take_due(inbox: Inbox) -> list[tuple[Event, str]]:
    """Events with their tokens, which are marked as spent first so that no answer races for them."""
    due = []
    for event in tokens.about_to_expire(inbox, MARGIN_SECONDS, _BATCH):
        tokens.spend(inbox, event)
        if payload := payloads.get(inbox, event.seq):
            due.append((event, payload.reply_token))
    return due


async def offer(notices: Notices, event: Event, token: str, language: Language) -> None:
    await notices.reply(event, token, card(language))


def card(language: Language) -> list[Message]:
    return [button_card(_WORKING(language), _LABEL(language), PICKUP_DATA)]


def nothing_waiting(language: Language) -> list[Message]:
    return texts(_NOTHING(language))
