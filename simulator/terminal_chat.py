"""One simulated LINE user at a terminal. The prompt comes back when the answer has come, or a card has."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from ingress.inbox import decisions, lookup
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, RUNNING, Reason, Status
from ingress.platform import clock
from ingress.platform.errors import Refused
from simulator.line.records import Event as LineEvent
from simulator.scratch_service import ScratchService

_CARD = re.compile(r"^(回答|answer|確認|approve) ([0-9a-f-]{36})\b", re.MULTILINE)
# A model's answer is text, never an order to the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TRIES = 3
# A notice is sent just after its event has ended.
_NOTICE_SECONDS = 1


class Chat:
    def __init__(self, service: ScratchService) -> None:
        self._service, self._line = service, service.line
        self.user = self._line.user()
        self._printed = 0
        # Label and postback data of the latest buttons.
        self._buttons: list[tuple[str, str]] = []
        self._request_id, self._is_question = "", False
        # Reply tokens by ingress id, of the events that have not ended.
        self._open: dict[str, str] = {}
        self._all_answered = True

    def converse(self) -> bool:
        """Until the input ends. Returns whether every message was answered."""
        for typed in _lines():
            event = self._event(typed)
            self._open[ingress_id := self._service.post(event)] = event["replyToken"]
            self._follow(ingress_id)
        if self._open:
            _note("the input ended while a card was waiting for you")
        return self._all_answered and not self._open

    def _event(self, typed: str) -> LineEvent:
        for number, (label, data) in enumerate(self._buttons, 1):
            if typed.strip().casefold() in (str(number), label.casefold()):
                self._buttons = []
                return self._line.postback(self.user, data)
        if self._is_question and self._card_waits() and self._request_id not in typed:
            typed = f"answer {self._request_id} {typed}"
        return self._line.text(self.user, typed)

    def _follow(self, latest: str) -> None:
        while True:
            self._service.check_alive()
            for event in map(self._service.event, list(self._open)):
                if event.status is Status.READY and event.failures >= _TRIES:
                    raise Refused(f"gave up after {_TRIES} tries: {self._cause(event)}")
                if event.status not in (Status.READY, *RUNNING):
                    self._conclude(event, self._open.pop(event.id))
            self._print()
            if not self._open or (self._card_waits() and self._has_been_heard(latest)):
                return
            time.sleep(0.02)

    def _has_been_heard(self, ingress_id: str) -> bool:
        """A decision is about to end the card. Any other message waits behind the card's turn."""
        event = self._service.event(ingress_id)
        return ingress_id not in self._open or (event.snapshot is not None and event.lane == "ordinary")

    def _conclude(self, event: Event, token: str) -> None:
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
        elif event.reason is Reason.EMPTY_ANSWER:
            _note("the answer was empty")

    def _cause(self, event: Event) -> str:
        details = [attempt["detail"] for attempt in lookup.attempts(self._service.inbox, [event.seq], 1)]
        return ", ".join(filter(None, [event.reason, *details]))

    def _card_waits(self) -> bool:
        return decisions.is_pending(self._service.inbox, self._request_id, clock.now())

    def _print(self) -> None:
        if self._request_id and not self._card_waits():
            self._buttons = [button for button in self._buttons if self._request_id not in button[1]]
        for sent in self._line.sent[self._printed :]:
            self._printed += 1
            for text in sent.texts:
                click.echo(_CONTROLS.sub("", text))
                for word, request_id in _CARD.findall(text)[-1:]:
                    self._request_id, self._is_question = request_id, word in ("回答", "answer")
                    if self._is_question:
                        _note("just type your answer")
            if buttons := [button for message in sent.messages for button in _buttons(message)]:
                self._buttons = buttons
                click.echo("  ".join(f"[{n}] {label}" for n, (label, _) in enumerate(buttons, 1)))


def _buttons(message: dict[str, Any]) -> list[tuple[str, str]]:
    quick = [item["action"] for item in message.get("quickReply", {}).get("items", [])]
    return [(one["label"], one["data"]) for one in (*quick, *message.get("template", {}).get("actions", []))]


def _lines() -> Iterator[str]:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    with suppress(EOFError):
        while True:
            if (typed := input("you> " if sys.stdin.isatty() else "").rstrip("\r")).strip():
                yield typed


def _note(text: str) -> None:
    click.secho(f"({text})", dim=True, err=True)
