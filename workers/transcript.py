"""Records the messages that no model's turn records: those for staff, from staff, and of other runtimes."""

from collections.abc import Mapping, Sequence

import apsw

from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.platform import clock, log
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread
from ingress.routing import intent
from workers import incoming
from workers.incoming import Fetched
from workers.jobs import Request
from workers.slots import Slot


def is_enabled(request: Request) -> bool:
    return request.grant.view.config.transcripts.enabled


def is_kept(request: Request) -> bool:
    """Without transcripts, text is kept only as a model's history."""
    return is_enabled(request) or _has_history(request)


def is_from_customer(request: Request) -> bool:
    first = request.payload.event
    return first.type in ("message", "postback") or first.is_edit


async def record_turn(slot: Slot, request: Request, fetched: Mapping[str, Fetched], answer: str) -> None:
    """Record a turn in the transcript, unless a model with a history has already recorded it."""
    if is_enabled(request) and not (answer and _has_history(request)):
        await record_request(slot, request, fetched, answer.strip())


async def record_request(
    slot: Slot, request: Request, fetched: Mapping[str, Fetched] = {}, answer: str = ""
) -> None:
    """The customer's messages, with their answer if there is one. It replaces the same event's record."""
    if not (is_kept(request) and is_from_customer(request)):
        return
    said = (await incoming.build(slot, request, intent.of(request.payload.event).text, fetched)).messages
    if said and answer:
        said = [*said, Message("employee", answer, "text", clock.now(), request.event.id, said[0].sender)]
    await record(request, said)


async def record(request: Request, messages: Sequence[Message]) -> None:
    if messages and is_kept(request):
        await run_in_thread(_write, request, messages)


def _has_history(request: Request) -> bool:
    employee = request.grant.employee
    return employee.is_model and employee.settings.model.history_turns > 0


def _write(request: Request, messages: Sequence[Message]) -> None:
    employee = request.grant.employee
    keep = None if is_enabled(request) else employee.settings.model.history_turns
    try:
        with History(request.grant.view.home) as history:
            history.record(request.event.chat, employee.id, messages, keep)
    except (apsw.Error, OSError, Refused) as error:
        # The chat must go on, even if its record cannot.
        log.failure("history_not_recorded", error, agent=employee.id, ingress_id=short(request.event.id))
