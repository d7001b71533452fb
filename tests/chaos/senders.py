"""The users of the chats, and LINE posting for them: until it has a 200, and sometimes again after that."""

import http.client
import queue
import random
import time
from contextlib import suppress
from itertools import count

from ingress.routing.intent import PICKUP_DATA
from tests.chaos.checker import BOT, CLERK
from tests.chaos.ledger import Message, now
from tests.chaos.runtime import MODELS, attachment
from tests.chaos.staff import KEYWORD

_MEAN_PAUSE = 0.6
# Beyond this nobody writes more. On a slow machine, most messages would otherwise end late or quarantined.
_MAX_BACKLOG = 100


def talk(stage, number, enough):
    line, chat = stage.line, stage.chats[number]
    dice, positions, earlier = random.Random(f"{stage.seed} chat {number}"), count(), []
    while not enough.wait(dice.expovariate(1 / _MEAN_PAUSE)):
        roll = dice.random()
        if roll < 0.15 and earlier:
            again = dice.choice(earlier[-3:])
            _post(stage, chat, again if roll < 0.08 else list(map(line.redelivered, again)))
            stage.count("duplicate envelopes")
        elif roll < 0.2:
            tap(stage, chat)
        elif stage.backlog < _MAX_BACKLOG:
            stage.backlog += 1
            tags = [f"m{number}x{next(positions)}" for _ in range(dice.choice((1, 1, 1, 1, 2, 3)))]
            events, messages = zip(*(_write(stage, chat, tag, dice) for tag in tags), strict=True)
            earlier.append(events)
            if not _deliver(stage, chat, events):
                return
            for message in messages:
                message.acknowledged = True
            for event, message in zip(events, messages, strict=True):
                if message.secret:
                    time.sleep(dice.choice((0, 0.05, 0.3)))
                    message.unsend_id = stage.id_of(unsend := line.unsend(event), stage.account_of(chat))
                    if _deliver(stage, chat, [unsend]):
                        message.unsent = now()


def tap(stage, chat):
    """On the button that collects a late answer."""
    _post(stage, chat, [stage.line.postback(chat.user, PICKUP_DATA, chat.group)])


def decide(stage):
    """Answers every card. In a group, another member taps Approve first."""
    line, stranger = stage.line, stage.line.user()
    while not stage.closing.is_set():
        with suppress(queue.Empty):
            number, chat_id, (approve, deny) = stage.line.sent.cards.get(timeout=0.1)
            chat = next(one for one in stage.chats if one.id == chat_id)
            if agrees := number % 2:
                stage.ledger.approvals[number] = now()
            action = approve if agrees else deny
            if chat.group:
                taps = [(stranger, approve), (chat.user, action)]
                _deliver(stage, chat, [line.text(who, one["text"], chat.group) for who, one in taps])
            else:
                _deliver(stage, chat, [line.postback(chat.user, action["data"])])
            stage.count("cards decided")


def _write(stage, chat, tag, dice):
    line, roll, secret = stage.line, dice.random(), None
    employee = stage.settings.bindings[chat.user]
    if roll < 0.06 and employee in (MODELS[1], BOT, CLERK):
        kind, name = ("image", {}) if employee in MODELS else ("file", {"fileName": tag})
        event = line.media(
            chat.user, kind, attachment(tag), chat.group, "image/png", not_ready=int(roll < 0.01), **name
        )
        stage.count("attachments")
    elif 0.06 <= roll < 0.08 and employee in MODELS:
        event = line.text(chat.user, f"{tag} {KEYWORD}", chat.group)
        stage.ledger.asked_for_staff.setdefault(chat.id, now())
    elif roll > 0.96:
        event = line.text(chat.user, f"{tag} {(secret := f'secret_{tag}_')}", chat.group)
    else:
        event = line.text(chat.user, tag, chat.group)
    account, position = stage.account_of(chat), int(tag.partition("x")[2])
    message = Message(tag, chat.id, position, stage.id_of(event, account), event["replyToken"], now())
    message.account, message.event_id, message.secret = account.destination, event["webhookEventId"], secret
    stage.ledger.messages[tag] = message
    return event, message


def _deliver(stage, chat, events):
    """False if the run ends before the service has taken them."""
    while not _post(stage, chat, events):
        if stage.closing.wait(0.2):
            return False
        events = list(map(stage.line.redelivered, events))
    return True


def _post(stage, chat, events):
    try:
        accepted = stage.line.post(*events, account=stage.account_of(chat)) == 200
    except (OSError, http.client.HTTPException):
        accepted = False
    if not accepted:
        stage.count("envelopes refused or cut off")
    return accepted
