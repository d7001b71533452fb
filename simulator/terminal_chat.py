"""A simulated LINE chat at a terminal. The prompt comes back when the answer has come, or a card has."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from ingress.inbox import decisions, lookup, outages
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, RUNNING, Reason, Status
from ingress.platform import clock
from ingress.platform.errors import Refused
from simulator.line.records import Event as LineEvent
from simulator.scratch_service import ScratchService
from simulator.terminal_input import Speakers

_CARD = re.compile(r"^(回答|answer|確認|approve) ([0-9a-f-]{36})\b", re.MULTILINE)
# Control characters are removed, so that a model's answer cannot send commands to the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TRIES = 3
# A notice is sent just after its event has ended.
_NOTICE_SECONDS = 1


class Chat:
    def __init__(self, service: ScratchService) -> None:
        self._service, self._line = service, service.line
        self._speakers = Speakers(self._line)
        self.user = self._speakers.first
        self._printed = 0
        # The actions of the latest buttons. LINE hides quick replies as soon as anyone writes.
        self._buttons: list[dict[str, Any]] = []
        self._buttons_stay = False
        self._request_id, self._is_question = "", False
        # Reply tokens by ingress id, of the events that have not ended.
        self._open: dict[str, str] = {}
        self._all_answered = True

    def converse(self) -> bool:
        """Chat until the input ends. Returns whether every message was answered."""
        for typed in _lines(self._speakers):
            try:
                events = self._events(typed)
            except Refused as error:
                click.echo(error, err=True)
                self._all_answered &= typed.strip() == ":help"
                continue
            for event in events:
                self._open[ingress_id := self._service.post(event)] = event["replyToken"]
            if events:
                self._wait_for_answers(ingress_id)
        if self._open:
            _note("the input ended while a card was waiting for you")
        return self._all_answered and not self._open

    def _events(self, typed: str) -> list[LineEvent]:
        # A label comes before a number, since the choices may be numbers themselves.
        buttons = {str(number): action for number, action in enumerate(self._buttons, 1)}
        buttons |= {action["label"].casefold(): action for action in self._buttons}
        if action := buttons.get(typed.strip().casefold()):
            self._buttons = []
            return [self._speakers.press(action)]
        if self._is_question and self._card_waits() and self._request_id not in typed:
            return [self._speakers.text(f"answer {self._request_id} {typed}")]
        events = self._speakers.events(typed)
        if events and not (self._buttons_stay or self._card_waits()):
            self._buttons = []
        return events

    def _wait_for_answers(self, latest: str) -> None:
        while True:
            self._service.check_alive()
            for event in map(self._service.event, list(self._open)):
                if event.status is Status.READY and event.failures >= _TRIES:
                    raise Refused(f"gave up after {_TRIES} tries: {self._cause(event)}")
                # The service would wait for as long as the runtime is down.
                outage = outages.current(self._service.inbox, event.agent or "")
                if event.status is Status.READY and outage:
                    raise Refused(outage.detail or outage.cause)
                if event.status not in (Status.READY, *RUNNING):
                    self._report_end(event, self._open.pop(event.id))
            self._print()
            if not self._open or (self._card_waits() and self._has_ended_or_is_queued(latest)):
                return
            time.sleep(0.02)

    def _has_ended_or_is_queued(self, ingress_id: str) -> bool:
        """Whether the event has ended, or is known to be waiting behind the turn that showed a card.

        An event in the decision lane is about to close the card, so the prompt must wait for it.
        """
        event = self._service.event(ingress_id)
        return ingress_id not in self._open or (event.snapshot is not None and event.lane == "ordinary")

    def _report_end(self, event: Event, token: str) -> None:
        if event.reason and event.reason is not Reason.AWAITING_PICKUP:
            with suppress(TimeoutError):
                sent = self._line.sent
                self._line.wait(lambda: any(one.reply_token == token for one in sent), _NOTICE_SECONDS)
        self._print()
        if event.status in (Status.UNCERTAIN, Status.QUARANTINED):
            raise Refused(f"the chat is blocked: {self._cause(event)}")
        if event.reason is Reason.AWAITING_PICKUP:
            _note("the answer is ready: tap the button")
        elif event.status in PARKED:
            self._all_answered = False
            _note(f"not answered: {self._cause(event)}")
        elif event.reason is Reason.WITH_STAFF:
            _note("the chat is with staff now, so the employee stays silent")
        elif event.reason is Reason.EMPTY_ANSWER:
            _note("the answer was empty")

    def _cause(self, event: Event) -> str:
        details = [attempt["detail"] for attempt in lookup.attempts(self._service.inbox, [event.seq], 1)]
        return ", ".join(filter(None, [event.reason, *details]))

    def _card_waits(self) -> bool:
        return decisions.is_pending(self._service.inbox, self._request_id, clock.now())

    def _print(self) -> None:
        if self._request_id and not self._card_waits():
            self._buttons = [button for button in self._buttons if self._request_id not in str(button)]
        for sent in self._line.sent[self._printed :]:
            self._printed += 1
            for text in map(_describe, sent.messages):
                click.echo(_CONTROLS.sub("", text))
                for word, request_id in _CARD.findall(text)[-1:]:
                    self._request_id, self._is_question = request_id, word in ("回答", "answer")
                    if self._is_question:
                        _note("just type your answer")
            if buttons := [button for message in sent.messages for button in _buttons(message)]:
                self._buttons = buttons
                self._buttons_stay = any("template" in message for message in sent.messages)
                labels = "  ".join(f"[{n}] {action['label']}" for n, action in enumerate(buttons, 1))
                click.echo(_CONTROLS.sub("", labels))


def _describe(message: dict[str, Any]) -> str:
    """A message's text, or a line that stands for it."""
    if text := message.get("template", message).get("text"):
        return str(text)
    kind = "picture" if message["type"] == "image" else message["type"]
    about = message.get("altText") or message.get("originalContentUrl") or message.get("address")
    return f"[{kind}: {about}]" if about else f"[{kind}]"


def _buttons(message: dict[str, Any]) -> list[dict[str, Any]]:
    """The actions that send something to the account. A link does not."""
    quick = [item["action"] for item in message.get("quickReply", {}).get("items", [])]
    actions = (*quick, *message.get("template", {}).get("actions", []))
    return [action for action in actions if action["type"] in ("message", "postback")]


def _lines(speakers: Speakers) -> Iterator[str]:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    with suppress(EOFError):
        while True:
            if (typed := input(f"{speakers.name}> " if sys.stdin.isatty() else "").rstrip("\r")).strip():
                yield typed


def _note(text: str) -> None:
    click.secho(f"({text})", dim=True, err=True)
