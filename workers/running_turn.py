"""A running turn: its thread, its timeout, and all that it may ask of the worker."""

import asyncio
import importlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from ingress.inbox import edge_links, halts, handovers, people, usage
from ingress.inbox.decisions import Kind
from ingress.inbox.events import Stale
from ingress.inbox.kept import BotResponse
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.inbox.storage.writer import Step
from ingress.line.outgoing_webhook import OutgoingWebhook
from ingress.operations import runtime_health
from ingress.platform import clock, log
from ingress.platform.digests import short
from ingress.platform.tasks import spawn
from ingress.platform.threads import run_in_thread
from workers import cards, handover, runtime_watch
from workers.jobs import Request
from workers.progress import Progress
from workers.runtimes.base import (
    Decision,
    Incoming,
    Runtime,
    RuntimeUnavailable,
    Turn,
    TurnFailed,
    resolve_secret,
)
from workers.slots import Slot

_NOTHING = Incoming()


class TurnInterrupted(TurnFailed):
    """The service stopped the turn."""

    def __init__(self, detail: str, *, repeatable: bool) -> None:
        super().__init__(detail)
        self.repeatable = repeatable


class RunningTurn:
    """One turn, and its `Controls`.

    The methods of `Controls` are called from other threads. The others are called on the event loop.
    """

    def __init__(self, slot: Slot, request: Request) -> None:
        self._slot = slot
        self._request = request
        self._loop = asyncio.get_running_loop()
        self._started_at = clock.steady()
        self._progress = Progress(slot, request)
        self._hooks: list[Callable[[], None]] | None = []
        self._hooks_lock = threading.Lock()

    async def run(
        self, text: str, incoming: Incoming = _NOTHING, *, webhook: OutgoingWebhook | None = None
    ) -> str:
        """The answer. Raises RuntimeUnavailable or TurnFailed, whatever the runtime does."""
        event, grant = self._request.event, self._request.grant
        turn = Turn(
            home=grant.view.home,
            employee=grant.employee,
            language=grant.wording.language,
            run_id=event.run_id,
            chat=event.chat,
            text=text,
            incoming=incoming,
            controls=self,
            webhook=webhook,
            failures=event.failures,
        )
        self._result = run_in_thread(_call, turn)
        self._slot.turn = self
        try:
            answer = await self._result
        finally:
            self._slot.turn = None
        runtime_watch.note_success(self._slot.process, grant.employee)
        return answer

    def tick(self) -> None:
        """The worker calls this twice a second."""
        event, employee = self._request.event, self._request.grant.employee
        seconds = clock.steady() - self._started_at
        if seconds > runtime_watch.SILENCE_SECONDS:
            runtime_watch.probe_if_silent(self._slot.process, self._request)
        if seconds > employee.settings.runtime.timeout_seconds:
            self._cancel(TurnFailed("timed out", Cause.NOT_RESPONDING))
        elif edge_links.was_dropped(self._slot.process.inbox, event):
            self.interrupt("a lease has passed to another host", repeatable=False)
        elif people.is_forgotten(self._slot.process.inbox, event):
            self.interrupt("its sender was forgotten", repeatable=False)
        elif employee.is_forwarded:
            return
        elif halts.is_halted(self._slot.process.inbox, event.chat):
            self.interrupt("halted by !STOP", repeatable=False)
        elif not self._is_over():
            self._progress.keep_loading()

    def interrupt(self, detail: str, *, repeatable: bool) -> None:
        self._cancel(TurnInterrupted(detail, repeatable=repeatable))

    def progress(self, text: str) -> None:
        self._loop.call_soon_threadsafe(self._offer_progress, text)

    def approve(self, text: str) -> Decision:
        return self._decide("approve", text)

    def ask(self, text: str) -> Decision:
        return self._decide("ask", text)

    def handover(self) -> bool:
        return asyncio.run_coroutine_threadsafe(self._begin_handover(), self._loop).result()

    def spend(self, input_tokens: int, output_tokens: int, cents: float | None = None) -> None:
        employee = self._request.grant.employee
        if cents is None:
            model = employee.settings.model
            cents = (
                input_tokens * model.input_cents_per_million + output_tokens * model.output_cents_per_million
            ) / 1e6
        step = partial(
            usage.add,
            agent=employee.id,
            usage=usage.Usage(input_tokens, output_tokens, cents),
            zone=self._request.grant.view.config.general.zone,
        )
        self._submit_soon(step)

    def note_failed_server(self, problem: Problem) -> None:
        # A server that is only down for a while is what fallbacks are for, and needs no alert.
        if problem.cause.needs_operator:
            employee_id = self._request.grant.employee.id
            self._submit_soon(
                partial(runtime_health.alert_fallback, employee_id=employee_id, problem=problem)
            )

    def note_response(self, status: int, body: bytes) -> None:
        self._slot.bot_response = BotResponse(status, body)

    def on_cancel(self, hook: Callable[[], None]) -> None:
        with self._hooks_lock:
            if self._hooks is not None:
                self._hooks.append(hook)
                return
        hook()

    def secret(self, value: str) -> str:
        return resolve_secret(self._slot.process.settings.secret, value)

    def _submit_soon(self, step: Step[None]) -> None:
        self._loop.call_soon_threadsafe(lambda: spawn(self._slot.process.writer.submit_with_retry(step)))

    def _cancel(self, error: TurnFailed) -> None:
        if self._result.done():
            return
        self._result.set_exception(error)
        with self._hooks_lock:
            hooks, self._hooks = self._hooks or [], None
        for hook in hooks:
            try:
                hook()
            except Exception as failure:
                log.failure("cancel_failed", failure, ingress_id=short(self._request.event.id))

    def _decide(self, kind: Kind, text: str) -> Decision:
        asking = cards.ask(self._slot, self._request, kind, text, over=self._is_over)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()

    def _offer_progress(self, text: str) -> None:
        if not self._is_over():
            self._progress.offer_notice(text)

    async def _begin_handover(self) -> bool:
        with suppress(Stale):
            return not self._is_over() and await handover.begin_for_turn(self._slot, self._request)
        return False

    def _is_over(self) -> bool:
        """Whether the turn has ended. This also stops a turn whose chat has been taken by staff."""
        if handovers.silences(self._slot.process.inbox, self._request.event):
            self.interrupt("staff took the chat over", repeatable=False)
        return self._result.done()


def _call(turn: Turn) -> str:
    try:
        return _runtime(turn.employee.settings.runtime.provider)(turn)
    except (RuntimeUnavailable, TurnFailed):
        raise
    except BaseException as error:
        raise TurnFailed(log.describe(error)) from None


@cache
def _runtime(provider: str) -> Runtime:
    """Imported on first use, so that runtimes which are not used take no memory."""
    try:
        runtime: Runtime = importlib.import_module(f"workers.runtimes.{provider}").run
    except ImportError as error:
        raise RuntimeUnavailable(f"{error.name} is not installed") from None
    return runtime
