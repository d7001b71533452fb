"""The accept step: verify a webhook's signature, parse it, and commit its events.

The webhook, the relay and the edge all use it. After the commit, a worker continues in workers/claim_loop.py.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from gateway.public.signer_search import Overloaded, SignerSearch
from ingress.config.accounts import Accounts, Intake
from ingress.config.copies import Subscription
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import intake
from ingress.line.webhook import MAX_BODY_BYTES, parse_envelope
from ingress.platform import clock, log
from ingress.platform.errors import Refused
from ingress.platform.registry import ProcessEntry
from ingress.process import Process

_WARN_SECONDS = 60


class AcceptResult(NamedTuple):
    # One of the process registry's ACK_OUTCOMES.
    outcome: str
    # Why the request was refused. It is empty if the request was accepted.
    cause: str = ""


TOO_LARGE = AcceptResult("too_large", f"the body is over {MAX_BODY_BYTES >> 20} MiB")
_ACCEPTED, _DUPLICATE = AcceptResult("accepted"), AcceptResult("duplicate")


class _Rules(NamedTuple):
    """What the settings say about accepting a webhook."""

    enabled: bool
    accounts: Accounts
    copies: Sequence[Subscription]
    keep_payloads: bool


class Acceptance:
    def __init__(
        self, settings: Settings, entry: ProcessEntry, store: Callable[[intake.Envelope], Awaitable[int]]
    ) -> None:
        """`store` commits an envelope, and returns how many of its events were new."""
        self.entry = entry
        self._settings, self._store = settings, store
        self._signers = SignerSearch()
        self._warned_at: dict[str, float] = {}
        self._rules: _Rules | None = None

    @classmethod
    def into_inbox(cls, process: Process) -> "Acceptance":
        """Store events in this host's inbox, with `intake.accept`. The edge stores them in PostgreSQL."""

        def store(envelope: intake.Envelope) -> Awaitable[int]:
            return process.writer.submit(lambda inbox: intake.accept(inbox, envelope))

        return cls(process.settings, process.entry, store)

    async def accept(self, body: bytes, signature: str | None, origin: str = "") -> AcceptResult:
        received_at = clock.now()
        try:
            enabled, accounts, copies, keep_payloads = self._shared_rules()
        except Unreadable as error:
            return AcceptResult("not_accepted", str(error))
        if not enabled:
            return AcceptResult("not_accepted", "line_enabled is false")
        if not accounts.any_verifiable:
            return AcceptResult(
                "not_accepted", str(accounts.trouble or "config.toml has no LINE credentials")
            )
        if not signature:
            return AcceptResult("bad_request", "there is no x-line-signature")
        try:
            account = await self._signers.find(accounts, body, signature)
        except Overloaded:
            return AcceptResult(
                "not_accepted", "too many requests are waiting for their signatures to be checked"
            )
        if account is None:
            if trouble := accounts.recent().trouble:
                return AcceptResult("not_accepted", str(trouble))
            return AcceptResult("bad_signature", "the signature matches no channel secret")
        try:
            destination, events = parse_envelope(body, origin)
        except Refused as error:
            return AcceptResult("bad_request", str(error))
        if not events:
            return _ACCEPTED
        envelope = intake.Envelope(
            destination, events, account.credential, received_at, account.name, copies, keep_payloads
        )
        try:
            new = await self._store(envelope)
        except Exception as error:
            return AcceptResult("not_accepted", log.describe(error))
        return _ACCEPTED if new else _DUPLICATE

    def _shared_rules(self) -> _Rules:
        """The requests of one iteration of the event loop share one look at the settings. Raises Unreadable.

        All of them had arrived before that look, so none is judged by settings older than itself.
        """
        if self._rules is None:
            view = self._settings.latest()
            self._rules = _Rules(view.intake.enabled, view.accounts, *self._what_to_keep(view.intake))
            asyncio.get_running_loop().call_soon(self._drop_rules)
        return self._rules

    def _drop_rules(self) -> None:
        self._rules = None

    def _what_to_keep(self, latest: Intake) -> tuple[Sequence[Subscription], bool]:
        """Which copies to queue, and whether to keep payloads for replay.

        A half-written config.toml may lack these settings, and what is not stored now is lost. So while the
        file is being replaced, both its old and its new settings apply.
        """
        if not (earlier := self._settings.config.being_replaced()):
            return latest.copies, latest.keep_payloads
        by_receiver = {one.receiver: one for one in (*earlier.intake.copies, *latest.copies)}
        return list(by_receiver.values()), latest.keep_payloads or earlier.intake.keep_payloads

    def count(self, source: str, result: AcceptResult) -> None:
        """Count the result for the metrics, and log each kind of refusal at most once a minute."""
        self.entry[f"{source}:{result.outcome}"] += 1
        if (
            result.cause
            and clock.steady() - self._warned_at.get(result.outcome, -_WARN_SECONDS) >= _WARN_SECONDS
        ):
            self._warned_at[result.outcome] = clock.steady()
            # Anyone can send a malformed request, so that is not worth a warning. The other refusals may mean
            # that real messages are being lost.
            say = log.warning if result.outcome in ("not_accepted", "bad_signature") else log.info
            say(f"{source}_refused", outcome=result.outcome, cause=result.cause)
