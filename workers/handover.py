"""A worker's part in a handover: beginning one, and the events of a chat that is with staff."""

import unicodedata
from collections.abc import Mapping
from functools import partial

from ingress.config import messages
from ingress.config.settings import View
from ingress.conversations.message import Message
from ingress.inbox import answers, attempts, events, handovers, staff_messages
from ingress.inbox.answers import Answer
from ingress.inbox.attempts import Outcome
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.line.messages import texts, with_buttons_last
from ingress.line.webhook import LineEvent, string
from ingress.operations import handover
from ingress.platform.digests import mask
from ingress.routing import intent
from ingress.routing.snapshot import Authority
from workers import transcript
from workers.incoming import Fetched
from workers.jobs import FromStaffJob, Request, RunResult
from workers.slots import Slot


def begin_on_keyword(inbox: Inbox, view: View, event: Event, line_event: LineEvent) -> None:
    """Called when the event gets its snapshot, so a keyword never waits behind a turn or an outage."""
    employee = view.employee(event.agent or "")
    if not (employee and (settings := employee.settings.handover)) or event.run_action:
        return
    wanted = intent.of(line_event)
    text = _folded(wanted.text)
    if wanted.kind != "text" or not any(_folded(keyword) in text for keyword in settings.keywords):
        return
    if Authority(view, inbox, event).paired:
        handover.tell_customer(inbox, handover.begin(inbox, view, event, settings, "keyword"), event)


async def begin_for_turn(slot: Slot, request: Request) -> bool:
    """The employee asks for staff. Returns False if it has no [handover]. Raises Stale."""
    if not (settings := request.grant.employee.settings.handover):
        return False

    def begin(inbox: Inbox) -> None:
        events.require_current(inbox, request.event)
        handover.begin(inbox, request.grant.view, request.event, settings, "employee_asked")

    await slot.process.writer.submit_with_retry(begin)
    return True


async def with_notice(slot: Slot, request: Request, answer: Answer) -> Answer:
    """If the turn asked for staff, its answer carries the customer's notice, so that no Push is needed."""
    event = request.event

    def add_notice(inbox: Inbox) -> Answer:
        found = handovers.get(inbox, event.chat)
        if not found or found.told:
            return answer
        events.require_current(inbox, event)
        handovers.put(inbox, found._replace(told=True))
        notice = texts(request.say(messages.HANDOVER))
        both = Answer.of(
            event,
            answer.reply_token,
            answer.body | {"messages": with_buttons_last(answer.body["messages"] + notice)},
        )
        answers.put(inbox, both)
        return both

    return await slot.process.writer.submit_with_retry(add_notice)


async def leave_to_staff(
    slot: Slot, request: Request, fetched: Mapping[str, Fetched], detail: str | None = None
) -> RunResult:
    """The messages get no answer. They are recorded for staff and for the model, and their token is kept."""
    await transcript.record_request(slot, request, fetched)
    await slot.process.writer.submit_with_retry(
        partial(staff_messages.keep_token, event=request.event, token=request.payload.reply_token)
    )
    return RunResult(outcome=Outcome(Status.COMPLETED, Reason.WITH_STAFF, detail))


async def send_from_staff(slot: Slot, job: FromStaffJob) -> RunResult:
    fields, event = job.payload.event.fields, job.event
    if notice := messages.NOTICES.get(string(fields, "notice")):
        text, author, kind = job.say(notice), None, "notice"
    else:
        text, author, kind = string(fields, "text"), string(fields, "author"), "text"
    if not text.strip():
        return RunResult(outcome=Outcome(Status.COMPLETED, Reason.EMPTY_ANSWER))
    customer = mask(event.sender) if event.one_to_one else None
    await transcript.record(
        job, [Message("staff", text, kind, event.received_at, event.id, customer, author)]
    )

    def save(inbox: Inbox) -> tuple[Event, Answer]:
        # One commit moves the token to the answer, so a crash can neither lose it nor use it twice.
        dispatched, token = staff_messages.take_token(inbox, attempts.dispatch(inbox, event))
        answers.put(inbox, answer := Answer.of(dispatched, token, {"messages": texts(text)}))
        return dispatched, answer

    job.event, answer = await slot.process.writer.submit_with_retry(save)
    return RunResult(answer)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
