"""The messages of line_late_reply = "button". A tap on the button brings a fresh, free reply token."""

from ingress.line.messages import Message, button_card, texts
from ingress.platform.translations import ChatText, Language
from ingress.routing.intent import PICKUP_DATA

_WORKING = ChatText("Still working on it. Tap below in a moment for the answer.")
_LABEL = ChatText("Get the answer")
_NOTHING = ChatText("No answer is waiting. If you have not had yours, please send your message again.")


def card(language: Language) -> list[Message]:
    return [button_card(_WORKING(language), _LABEL(language), PICKUP_DATA)]


def nothing_waiting(language: Language) -> list[Message]:
    return texts(_NOTHING(language))
