"""The copies process: it sends each receiver's queue, apart from the workers that answer."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ingress.config.copies import Receiver
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import copies
from ingress.inbox.copies import Copy
from ingress.line import outgoing_webhook
from ingress.platform import clock, log, transport
from ingress.platform.backoff import doubling
from ingress.platform.tasks import spawn, stop_event
from ingress.platform.threads import run_in_thread
from ingress.process import Process, ProcessContext

_TICK_SECONDS = 0.5
_POLL_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_TIMEOUT_SECONDS = 30
# An envelope grows only while the receiver answers this quickly, so that it stays far from the timeout.
_QUICK_SECONDS = 5
_MAX_EVENTS = 100
# Common web frameworks refuse a body of more than 100 kB.
_MAX_BYTES = 64_000
_MAX_REQUESTS_AT_ONCE = 8
_MAX_RESPONSE_BYTES = 1 << 20
# These statuses are about the receiver as a whole. Any other failure may be caused by one event.
_UNAVAILABLE = (401, 404, 408, 429, 502, 503, 504)


class _Failure(NamedTuple):
    error: str
    may_be_the_event: bool = False


async def send_copies(context: ProcessContext) -> None:
    process, stopped = Process(context), stop_event()
    senders: dict[str, _Sender] = {}
    # A request that is cut short by the end of this process is sent again by the next one.
    while not (stopped.is_set() or process.entry.retiring):
        process.entry.heartbeat()
        with suppress(Unreadable):
            view = process.settings.settled()
            sending = view.config.channel_ingress.line_enabled
            wanted = {receiver.name: receiver for receiver in view.copies if sending}
            for name in wanted.keys() - senders.keys():
                senders[name] = _Sender(process)
                spawn(senders[name].run())
            for name, sender in senders.items():
                sender.configure(wanted.get(name))
        with suppress(TimeoutError):
            await asyncio.wait_for(stopped.wait(), _TICK_SECONDS)


class _Sender:
    """For one receiver. Each channel has one request under way at most, which keeps every chat's order."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._receiver: Receiver | None = None
        self._events_at_once = 1
        self._failures = 0
        self._resume_at = 0.0

    def configure(self, receiver: Receiver | None) -> None:
        if receiver != self._receiver:
            # The edit may have fixed the failure, so the next try is made at once.
            self._receiver, self._failures, self._resume_at = receiver, 0, 0

    async def run(self) -> None:
        while True:
            more = False
            try:
                if self._receiver and clock.steady() >= self._resume_at:
                    more = await self._send_next(self._receiver)
            except Exception as error:
                log.failure("copy_failed", error)
                self._pause()
            if not more:
                await asyncio.sleep(_POLL_SECONDS)

    async def _send_next(self, receiver: Receiver) -> bool:
        """Returns whether more copies may be due."""
        due = copies.due(self._process.inbox, receiver.name, clock.now(), self._events_at_once)
        if not due:
            return False
        batches, began_at, more = _batches(due), clock.steady(), len(due) == self._events_at_once
        accepted = await asyncio.gather(*(self._send(receiver, batch) for batch in batches))
        if not all(accepted):
            # Sending one event at a time shows whether a single event is the cause.
            self._events_at_once = 1
        elif clock.steady() - began_at < _QUICK_SECONDS:
            self._events_at_once = min(_MAX_EVENTS, 2 * self._events_at_once)
        return more or sum(map(len, batches)) < len(due)

    async def _send(self, receiver: Receiver, batch: list[Copy]) -> bool:
        process, name = self._process, receiver.name
        failure = await run_in_thread(_post, process.settings, receiver, batch)
        if failure is None:
            await process.writer.submit_with_retry(partial(copies.record_delivery, receiver=name, sent=batch))
            self._failures = 0
            return True
        refused = batch[0] if failure.may_be_the_event and len(batch) == 1 else None
        await process.writer.submit_with_retry(
            partial(copies.record_failure, receiver=name, error=failure.error, refused=refused)
        )
        # An event that was refused before has a wait of its own, and must not slow the other chats down.
        if not (refused and refused.refusals):
            if not self._failures:
                log.info("copy_not_accepted", copy=name, cause=failure.error)
            self._pause()
        return False

    def _pause(self) -> None:
        seconds = doubling(self._failures, first=_POLL_SECONDS, longest=_LONGEST_PAUSE_SECONDS)
        self._failures, self._resume_at = self._failures + 1, clock.steady() + seconds


def _batches(due: list[Copy]) -> list[list[Copy]]:
    """One envelope of the oldest copies for each channel, for a limited number of channels."""
    by_channel = defaultdict(list)
    for copy in due:
        by_channel[copy.destination].append(copy)
    return [_first_envelope(waiting) for waiting in list(by_channel.values())[:_MAX_REQUESTS_AT_ONCE]]


def _first_envelope(waiting: list[Copy]) -> list[Copy]:
    first, size = waiting[0], len(waiting[0].event)
    for count, copy in enumerate(waiting[1:], 1):
        size += len(copy.event)
        alike = (copy.credential, copy.request) == (first.credential, first.request)
        if size > _MAX_BYTES or not alike or first.refusals or copy.refusals:
            return waiting[:count]
    return waiting


def _post(settings: Settings, receiver: Receiver, batch: list[Copy]) -> _Failure | None:
    first = batch[0]
    try:
        url = settings.secret(receiver.url)
        own_headers = {name: settings.secret(value) for name, value in receiver.headers.items()}
        secret = settings.secret(receiver.secret)
    except Unreadable as error:
        return _Failure(str(error))
    try:
        secret = secret or _channel_secret(settings, first)
    except Unreadable as error:
        # The chats of the other accounts go on.
        return _Failure(str(error), may_be_the_event=True)
    events = [copy.event for copy in batch]
    headers, body = outgoing_webhook.envelope(url, secret, first.destination, events, first.request)
    try:
        response = transport.send("POST", url, {**headers, **own_headers}, body, _TIMEOUT_SECONDS)
    except transport.NotSent as error:
        return _Failure(f"cannot connect: {error}")
    except transport.Interrupted as error:
        return _Failure(f"request interrupted: {error}", may_be_the_event=True)
    # Only the status counts. Reading the body lets the connection be used again.
    with response, suppress(transport.Interrupted):
        transport.read(response, _MAX_RESPONSE_BYTES)
    if 200 <= (status := response.status_code) < 300:
        return None
    return _Failure(f"HTTP {status}", may_be_the_event=status not in _UNAVAILABLE)


def _channel_secret(settings: Settings, copy: Copy) -> str:
    accounts = settings.latest().accounts
    if account := accounts.with_credential(copy.credential) or accounts.with_name(copy.account_name):
        return account.secret
    raise Unreadable(f"config.toml has no account named {copy.account_name}")
