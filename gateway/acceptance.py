"""The boundary of acceptance, for the webhook and the relay alike: verify, parse, commit."""

import asyncio
from functools import partial
from typing import NamedTuple

from ingress import clock, log
from ingress.errors import Refused
from ingress.inbox import intake
from ingress.inbox.store import Inbox
from ingress.inbox.writer import FIRST
from ingress.line.signature import verify
from ingress.line.webhook import MAX_BODY_BYTES, parse_envelope
from ingress.policy import triage
from ingress.policy.schema import Unreadable
from ingress.process import Process

_WARN_SECONDS = 60
# Snapshots ride on the next commit: that of the next envelopes, or of the worker that is woken to claim.
# Only if neither has come by this time do they get one of their own.
_OWED_SECONDS = 0.01


class Verdict(NamedTuple):
    # One of the board's ACK_OUTCOMES.
    outcome: str
    cause: str = ""


TOO_LARGE = Verdict("too_large", f"the body is over {MAX_BODY_BYTES >> 20} MiB")
_ACCEPTED, _DUPLICATE = Verdict("accepted"), Verdict("duplicate")


class Acceptance:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._loop = asyncio.get_running_loop()
        self._waiting = 0
        self._owed: asyncio.Handle | None = None
        self._warned_at: dict[str, float] = {}

    async def accept(self, body: bytes, signature: str | None) -> Verdict:
        received_at = clock.now()
        try:
            view = self._process.settings.latest()
            if not view.intake.enabled:
                return Verdict("not_accepted", "line_enabled is false")
            accounts, trouble = view.accounts
        except Unreadable as error:
            return Verdict("not_accepted", str(error))
        if not accounts:
            return Verdict("not_accepted", str(trouble or "config.toml has no LINE credentials"))
        if not signature:
            return Verdict("bad_request", "there is no x-line-signature")
        for account in accounts:
            if verify(account.secret, body, signature):
                break
        else:
            if trouble:
                return Verdict("not_accepted", str(trouble))
            return Verdict("bad_signature", "the signature matches no channel secret")
        try:
            destination, events = parse_envelope(body)
        except Refused as error:
            return Verdict("bad_request", str(error))
        if not events:
            return _ACCEPTED
        return await self._store(intake.Envelope(destination, events, account.credential, received_at))

    def count(self, source: str, verdict: Verdict) -> None:
        self._process.seat[f"{source}:{verdict.outcome}"] += 1
        if (
            verdict.cause
            and clock.steady() - self._warned_at.get(verdict.outcome, -_WARN_SECONDS) >= _WARN_SECONDS
        ):
            self._warned_at[verdict.outcome] = clock.steady()
            # Anyone on the internet can send a bad request, but only we can refuse a good one.
            say = log.warning if verdict.outcome in ("not_accepted", "bad_signature") else log.info
            say(f"{source}_refused", outcome=verdict.outcome, cause=verdict.cause)

    async def _store(self, envelope: intake.Envelope) -> Verdict:
        if self._owed:
            self._take_snapshots()
        self._waiting += 1
        try:
            new = await self._process.writer.submit(partial(intake.accept, envelope=envelope))
        except Exception as error:
            return Verdict("not_accepted", log.describe(error))
        finally:
            self._waiting -= 1
        if new and not self._owed:
            self._owed = self._loop.call_later(_OWED_SECONDS, self._take_overdue_snapshots)
            if not self._waiting:
                self._process.board.wake("ordinary")
        return _ACCEPTED if new else _DUPLICATE

    def _take_overdue_snapshots(self) -> None:
        self._owed = None
        if intake.any_due_for_snapshot(self._process.inbox):
            self._take_snapshots()

    def _take_snapshots(self) -> None:
        if self._owed:
            self._owed.cancel()
            self._owed = None
        # First, so that it sees only events that are committed. The scheduler takes any that it misses.
        self._process.writer.submit(self._snapshot_step, FIRST).add_done_callback(self._snapshots_taken)

    def _snapshot_step(self, inbox: Inbox) -> bool:
        return triage.take_snapshots(inbox, self._process.settings)

    def _snapshots_taken(self, more: asyncio.Future[bool]) -> None:
        if not more.exception() and more.result():
            self._take_snapshots()
