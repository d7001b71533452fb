"""A turn asks its user, and waits for the decision worker to bring the answer."""

import asyncio
from collections.abc import Callable
from functools import partial

from ingress.config import messages
from ingress.inbox import decisions
from ingress.inbox.decisions import Kind
from ingress.inbox.events import Stale
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import PER_REQUEST, Message, texts, with_buttons
from ingress.platform import clock
from ingress.routing.intent import decision_data
from workers.jobs import Request
from workers.runtimes.base import Decision
from workers.slots import Slot

_POLL_SECONDS = 0.1
# An open card keeps its turn alive, perhaps a large process, so the service as a whole limits their number.
_OPEN_FOR_EACH_WORKER = 16


async def ask(slot: Slot, request: Request, kind: Kind, text: str, over: Callable[[], bool]) -> Decision:
    """Show a card and wait for the decision.

    Anything other than the user's own approval counts as a denial.
    """
    process, switches = slot.process, request.grant.view.config.channel_ingress

    def open_request(inbox: Inbox) -> str:
        most = switches.line_workers * max(_OPEN_FOR_EACH_WORKER, switches.line_worker_slots)
        decisions.expire_oldest(inbox, keep=most - 1)
        return decisions.request(inbox, request.event, kind)

    try:
        request_id = await process.writer.submit_with_retry(open_request)
    except Stale:
        return Decision(approved=False)
    card = _card(request, kind, text, request_id)
    # A card that does not fit in one request is not sent, because the user must see all that they approve.
    if 0 < len(card) <= PER_REQUEST and not over():
        shown = await process.notices.push(request.event, request.event.conversation, card)
        if shown in ("sent", "unknown"):
            with slot.waiting_for_user():
                while decisions.is_pending(process.inbox, request_id, clock.now()):
                    if over():
                        # The request stays pending. When the event moves on, the scheduler voids it and tells
                        # the user.
                        return Decision(approved=False)
                    await asyncio.sleep(_POLL_SECONDS)
    status, answer = await process.writer.submit_with_retry(partial(decisions.collect, request_id=request_id))
    return Decision(status in ("approved", "answered"), answer)


def _card(request: Request, kind: Kind, text: str, request_id: str) -> list[Message]:
    how = partial(request.say, id=request_id, minutes=decisions.EXPIRY_SECONDS // 60)
    if kind == "ask":
        return texts(text + how(messages.HOW_TO_ANSWER))
    text += how(messages.HOW_TO_APPROVE)
    buttons = {}
    for label, approve in ((messages.APPROVE_LABEL, True), (messages.DENY_LABEL, False)):
        # In a group LINE promises to name the sender only of a message, so a tap types the decision. It types
        # our own word for it, which is understood whatever label the owner has given to the button.
        typed = f"{messages.Wording(request.grant.wording.language).say(label)} {request_id}"
        if shown := request.say(label):
            buttons[shown] = decision_data(request_id, approve=approve) if request.event.one_to_one else typed
    if not (buttons and text.strip()):
        return texts(text)
    return with_buttons(text, buttons, spoken=not request.event.one_to_one)
