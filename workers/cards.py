"""A turn asks its user, and waits for the decision worker to bring the answer."""

import asyncio
from collections.abc import Callable
from functools import partial

from ingress.inbox import decisions
from ingress.inbox.decisions import Kind
from ingress.inbox.events import Stale
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import PER_REQUEST, Message, texts, with_buttons
from ingress.platform import clock
from ingress.platform.translations import ChatText
from ingress.routing.intent import decision_data
from workers.jobs import Request
from workers.runtimes.base import Decision
from workers.slots import Slot

_POLL_SECONDS = 0.1
# An open card keeps its turn alive, perhaps a large process, so the service as a whole limits their number.
_OPEN_FOR_EACH_WORKER = 16

_HOW_TO_APPROVE = ChatText("\n\nWithin {minutes} minutes, tap a button or reply:\napprove {id}\ndeny {id}")
_HOW_TO_ANSWER = ChatText("\n\nWithin {minutes} minutes, reply:\nanswer {id} your answer")
_YES = ChatText("Approve")
_NO = ChatText("Deny")


async def ask(slot: Slot, request: Request, kind: Kind, text: str, over: Callable[[], bool]) -> Decision:
    """Anything but the user's own yes is a no."""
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
    # Nobody may approve what they were shown only part of.
    if len(card) <= PER_REQUEST and not over():
        shown = await process.notices.push(request.event, request.event.conversation, card)
        if shown in ("sent", "unknown"):
            with slot.waiting_for_user():
                while decisions.is_pending(process.inbox, request_id, clock.now()):
                    if over():
                        # Left pending: it is voided, with a word to the user, when the event moves on.
                        return Decision(approved=False)
                    await asyncio.sleep(_POLL_SECONDS)
    status, answer = await process.writer.submit_with_retry(partial(decisions.collect, request_id=request_id))
    return Decision(status in ("approved", "answered"), answer)


def _card(request: Request, kind: Kind, text: str, request_id: str) -> list[Message]:
    how = partial(request.say, id=request_id, minutes=decisions.EXPIRY_SECONDS // 60)
    if kind == "ask":
        return texts(text + how(_HOW_TO_ANSWER))
    text, yes, no = text + how(_HOW_TO_APPROVE), request.say(_YES), request.say(_NO)
    if request.event.one_to_one:
        return with_buttons(
            text, {yes: decision_data(request_id, approve=True), no: decision_data(request_id, approve=False)}
        )
    # In a group LINE promises to name the sender only of a message, so a tap types the decision.
    return with_buttons(text, {label: f"{label} {request_id}" for label in (yes, no)}, spoken=True)
