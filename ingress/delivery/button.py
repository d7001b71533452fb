"""The messages of line_late_reply = "button". A tap on the button brings a fresh, free reply token."""

from ingress.config.messages import GET_ANSWER_LABEL, NO_ANSWER_WAITING, STILL_WORKING, Wording
from ingress.line.messages import Message, button_card, texts
from ingress.routing.intent import PICKUP_DATA


def card(wording: Wording) -> list[Message]:
    text, label = wording.say(STILL_WORKING), wording.say(GET_ANSWER_LABEL)
    return [button_card(text, label, PICKUP_DATA)] if text and label else []


def nothing_waiting(wording: Wording) -> list[Message]:
    return texts(wording.say(NO_ANSWER_WAITING))
