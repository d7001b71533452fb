"""What staff read of conversations. Text is shown only with [transcripts] enabled, and reading is audited."""

import functools
import re
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson
from attrs import frozen

from ingress.config.settings import Settings
from ingress.conversations import markers
from ingress.conversations.markers import Picture
from ingress.conversations.message import Message
from ingress.conversations.transcripts import Stored, Transcripts
from ingress.inbox import attempts, chats, events, handovers, lookup, payloads, staff_messages
from ingress.inbox.chats import Chat
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import BLOCKING, RUNNING, Reason, Status
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import string
from ingress.operations import actions, audit, paging
from ingress.operations.account_names import AccountNames
from ingress.operations.paging import NEWEST
from ingress.platform import clock
from ingress.platform.digests import mask
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText
from ingress.routing import intent

Row = dict[str, Any]

PAGE = 50
_WITH_STAFF = 200
_MATCHING_NAMES = 10
_PREVIEW_CHARACTERS = 120
_MAX_SEARCH = 100
_AUDIT_SECONDS = 60

_NOT_FOUND = OperatorText("there is no such conversation")
_AMBIGUOUS = OperatorText("that person has a conversation in several accounts: give the chat id of one")
_NO_TRANSCRIPTS = OperatorText("this needs [transcripts] enabled = true in config.toml")


@frozen
class StaffRequest:
    """A member of staff, with the inbox and the settings that their request uses."""

    inbox: Inbox
    settings: Settings
    actor: str

    @property
    def language(self) -> Language:
        return self.settings.language()

    @functools.cached_property
    def reads_text(self) -> bool:
        return self.settings.latest().config.transcripts.enabled

    @functools.cached_property
    def account_names(self) -> AccountNames:
        return AccountNames(self.inbox, self.settings)

    def find(self, conversation: object) -> Chat:
        if not (digest := actions.text(self.language, "conversation", conversation, 64)):
            raise Refused("conversation is required: give the digest that the list prints", "invalid_params")
        self.catch_up()
        if len(found := chats.named(self.inbox, digest.lower())) > 1:
            raise Refused(_AMBIGUOUS(self.language), "invalid_params")
        if not found:
            raise Refused(_NOT_FOUND(self.language), "not_found")
        return found[0]

    def catch_up(self) -> None:
        """Update the list of chats.

        The scheduler does this too, but may not have seen the newest message yet.
        """
        if chats.is_behind(self.inbox):
            with self.inbox.transaction():
                chats.catch_up(self.inbox)
        self.inbox.now = clock.now()

    def require_transcripts(self) -> None:
        if not self.reads_text:
            raise Refused(_NO_TRANSCRIPTS(self.language), "transcripts_disabled")

    def audit_reading(self, what: str, chat: Chat | None = None) -> None:
        period = int(clock.now() // _AUDIT_SECONDS)
        _audit_once(self.settings.home.root, self.actor, what, chat.masked if chat else None, period)


@functools.lru_cache(maxsize=1024)
def _audit_once(root: Path, actor: str, what: str, conversation: str | None, _period: int) -> None:
    """An open page refreshes every few seconds, so the same reading makes one line a minute."""
    audit.record(Home(root), "conversation_read", actor=actor, what=what, conversation=conversation)


def list_chats(request: StaffRequest, before: object = NEWEST, search: object = None) -> Row:
    """Those with staff come first, and then the others by their latest message."""
    before = actions.number(request.language, "before", before)
    request.catch_up()
    if text := actions.text(request.language, "search", search, _MAX_SEARCH):
        return _search(request, text, before)
    inbox = request.inbox
    page, older = paging.split(chats.page(inbox, before, PAGE + 1), PAGE, lambda chat: chat.latest.seq)
    with_staff = [one.chat for one in handovers.in_force(inbox, _WITH_STAFF)]
    first = [chats.get(inbox, chat) for chat in with_staff] if before == NEWEST else []
    listed = [*filter(None, first), *(chat for chat in page if chat.latest.chat not in with_staff)]
    rows, reads_text = [summary(request, chat) for chat in listed], request.reads_text
    if reads_text:
        request.audit_reading("list")
        with Transcripts(request.settings.home) as transcripts:
            for row in rows:
                last = next(iter(transcripts.page(row["chat"], NEWEST, 1)), None)
                row["last_message"] = last and _excerpt(last, "")
    return {"conversations": rows, "next_before": older, "transcripts": reads_text}


def inspect(request: StaffRequest, conversation: object, before: object = NEWEST) -> Row:
    before, chat = actions.number(request.language, "before", before), request.find(conversation)
    inbox, reads_text = request.inbox, request.reads_text
    rows: list[Row] = []
    # The inbox is read before the record, so that a message that moves between them is not missed.
    from_staff = staff_messages.latest(inbox, chat.latest.chat, 10) if before == NEWEST else []
    waiting = list(_waiting(inbox, chat)) if before == NEWEST and reads_text else []
    older = None
    if reads_text:
        request.audit_reading("conversation", chat)
        with Transcripts(request.settings.home) as transcripts:
            stored = transcripts.page(chat.latest.chat, before, PAGE + 1)
            shown, older = paging.split(stored, PAGE, lambda one: one.id)
            rows = [_message(inbox, transcripts, one) for one in reversed(shown)]
    recorded = {row["ingress_id"] for row in rows}
    unrecorded = [
        _unrecorded(inbox, event, reads_text)
        for event in from_staff
        if event.id not in recorded and (event.status in BLOCKING or not reads_text)
    ]
    unrecorded += [row for row in waiting if row["ingress_id"] not in recorded]
    rows += sorted(unrecorded, key=itemgetter("at"))
    _mark_unanswered(inbox, rows)
    head = lookup.head(inbox, chat.latest.chat)
    employee = request.settings.latest().employee(chat.latest.agent or "")
    free_until = staff_messages.free_until(inbox, chat.latest.chat)
    return summary(request, chat) | {
        "transcripts": reads_text,
        "handover_enabled": bool(employee and employee.settings.handover),
        "messages": rows,
        "next_before": older,
        "next_route": "reply" if free_until else "push",
        "free_until": free_until,
        "waiting_reason": head.reason if head else None,
    }


def summary(request: StaffRequest, chat: Chat) -> Row:
    handover, event = handovers.get(request.inbox, chat.latest.chat), chat.latest
    return {
        "conversation": chat.masked,
        "chat": event.chat,
        "name": (chat.name or None) if handover or request.reads_text else None,
        "group": not event.one_to_one,
        "account_name": request.account_names.of(event.credential, event.account),
        "agent_id": event.agent,
        "last_at": event.received_at,
        "state": "employee" if not handover else "with_staff" if handover.staff_at else "waiting",
        "handover": handover and {key: getattr(handover, key) for key in ("cause", "since", "ends_at")},
    }


def _search(request: StaffRequest, text: str, before: int) -> Row:
    request.require_transcripts()
    request.audit_reading("search")
    with Transcripts(request.settings.home) as transcripts:
        found, older = paging.split(transcripts.search(text, before, PAGE + 1), PAGE, lambda one: one.id)
    named = []
    if before == NEWEST:
        named = chats.named(request.inbox, text) or chats.with_name_like(request.inbox, text, _MATCHING_NAMES)
    rows = [summary(request, chat) for chat in named]
    for one in found:
        if chat := chats.get(request.inbox, one.chat):
            rows.append(summary(request, chat) | {"match": _excerpt(one, text)})
    return {"conversations": rows, "next_before": older, "transcripts": True}


def _excerpt(stored: Stored, around: str) -> Row:
    message, whole = stored.message, _as_shown(stored.message)["text"]
    found = re.search(re.escape(around), whole, re.IGNORECASE)
    start = max(0, found.start() - 20) if found else 0
    text = ("…" if start else "") + whole[start : start + _PREVIEW_CHARACTERS]
    return {
        "id": stored.id,
        "speaker": message.speaker,
        "kind": message.kind,
        "at": message.written_at,
        "text": text,
    }


def _as_shown(message: Message) -> Row:
    """The record keeps an answer's markers for the model. Staff read what the customer saw."""
    if message.speaker != "employee":
        return {"text": message.text}
    marked = markers.parse(message.text, "", lambda _: True)
    parts = (f"🖼 {one.alt or one.address}" if isinstance(one, Picture) else one for one in marked.parts())
    return {"text": "\n".join(str(part) for part in parts if part), "choices": list(marked.choices)}


def _message(inbox: Inbox, transcripts: Transcripts, stored: Stored) -> Row:
    message = stored.message
    row = {key: getattr(message, key) for key in ("speaker", "kind", "name", "sender", "media_type")}
    row |= {"id": stored.id, "at": message.written_at, "ingress_id": message.event} | _as_shown(message)
    if message.details:
        row["details"] = orjson.loads(message.details)
    quotes = message.quotes if message.kind != "edit" else None
    if quoted := quotes and transcripts.quoted(stored.chat, stored.agent, quotes):
        row["quote"] = {"kind": quoted.kind, "text": _as_shown(quoted)["text"][:_PREVIEW_CHARACTERS]}
    if message.speaker != "customer":
        row |= _delivery(inbox, events.with_id(inbox, message.event or ""))
    return row


def _waiting(inbox: Inbox, chat: Chat) -> Iterator[Row]:
    """The customer's messages whose turn has not ended, and so has not recorded them."""
    for event in lookup.unfinished(inbox, chat.latest.chat, PAGE):
        # Until it has its snapshot, a message may prove to be from a blocked sender, or not addressed to us.
        payload = payloads.get(inbox, event.seq) if event.snapshot else None
        for part in payload.parts if payload else ():
            wanted = intent.of(part)
            if not part.unsent and wanted.kind in ("text", "edit", "media", "sticker"):
                yield dict.fromkeys(("id", "name", "media_type")) | {
                    "speaker": "customer",
                    "kind": "edit" if part.is_edit else part.kind,
                    "text": wanted.text,
                    "sender": mask(event.sender) if event.sender else None,
                    "at": event.received_at,
                    "ingress_id": event.id,
                }


def _mark_unanswered(inbox: Inbox, rows: list[Row]) -> None:
    """If an event has no answer to say what became of it, its last message says so."""
    for ingress_id, row in {row["ingress_id"]: row for row in rows}.items():
        event = events.with_id(inbox, ingress_id or "") if row["speaker"] == "customer" else None
        if event and event.status is not Status.COMPLETED:
            is_coming = event.status in (Status.READY, *RUNNING)
            row |= {"unanswered": "waiting" if is_coming else "failed", "reason": event.reason}


def _unrecorded(inbox: Inbox, event: Event, reads_text: bool) -> Row:
    """A message from staff that is still in line, or whose text may not be shown."""
    payload = payloads.get(inbox, event.seq) if reads_text else None
    fields = payload.event.fields if payload else {}
    row = dict.fromkeys(("id", "sender", "media_type")) | {"at": event.received_at, "ingress_id": event.id}
    kind = "notice" if "notice" in fields else "text"
    content = {"kind": kind, "text": string(fields, "text"), "name": string(fields, "author") or None}
    return row | {"speaker": "staff", **content} | _delivery(inbox, event)


def _delivery(inbox: Inbox, event: Event | None) -> Row:
    """Only LINE's acceptance counts as delivered."""
    if event is None:
        return {"delivery": "unknown", "delivered_via": None, "reason": None}
    via = attempts.delivered_via(inbox, event)
    if via:
        state = "delivered"
    elif event.status is Status.UNCERTAIN:
        state = "uncertain"
    elif event.reason is Reason.AWAITING_PICKUP:
        state = "awaiting_pickup"
    elif event.status in (Status.READY, *RUNNING):
        state = "sending"
    else:
        state = "undelivered"
    return {"delivery": state, "delivered_via": via, "reason": event.reason}
