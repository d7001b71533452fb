"""The users of one chat, and LINE posting for them: until it has a 200, and sometimes again after that."""

import http.client
import random
import time
from itertools import count

from ingress.routing.intent import PICKUP_DATA
from tests.chaos.ledger import Message, now

_MEAN_PAUSE = 0.6


def talk(stage, number, enough):
    line, chat = stage.line, stage.chats[number]
    dice, positions, earlier = random.Random(f"{stage.seed} chat {number}"), count(), []
    while not enough.wait(dice.expovariate(1 / _MEAN_PAUSE)):
        roll = dice.random()
        if roll < 0.15 and earlier:
            again = dice.choice(earlier[-3:])
            _post(stage, again if roll < 0.08 else list(map(line.redelivered, again)))
            stage.count("duplicate envelopes")
        elif roll < 0.2:
            _post(stage, [line.postback(chat.user, PICKUP_DATA, chat.group)])
        else:
            events, messages = [], []
            for _ in range(dice.choice((1, 1, 1, 1, 2, 3))):
                tag = f"m{number}x{(position := next(positions))}"
                events.append(event := line.text(chat.user, tag, chat.group))
                message = Message(tag, chat.id, position, stage.id_of(event), event["replyToken"], now())
                messages.append(stage.ledger.messages.setdefault(tag, message))
            earlier.append(events)
            while not _post(stage, events):
                if stage.closing.is_set():
                    return
                time.sleep(0.2)
                events = list(map(line.redelivered, events))
            for message in messages:
                message.acknowledged = True


def _post(stage, events):
    try:
        accepted = stage.line.post(*events) == 200
    except (OSError, http.client.HTTPException):
        accepted = False
    if not accepted:
        stage.count("envelopes refused or cut off")
    return accepted
