"""The boundary of acceptance, for the webhook and the relay alike: verify, parse, commit."""

from typing import NamedTuple

from gateway.public.signer_search import Overloaded, SignerSearch
from ingress.config.schema import Unreadable
from ingress.inbox import intake
from ingress.line.webhook import MAX_BODY_BYTES, parse_envelope
from ingress.platform import clock, log
from ingress.platform.errors import Refused
from ingress.process import Process

_WARN_SECONDS = 60


class Verdict(NamedTuple):
    # One of the board's ACK_OUTCOMES.
    outcome: str
    cause: str = ""


TOO_LARGE = Verdict("too_large", f"the body is over {MAX_BODY_BYTES >> 20} MiB")
_ACCEPTED, _DUPLICATE = Verdict("accepted"), Verdict("duplicate")


class Acceptance:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._signers = SignerSearch()
        self._warned_at: dict[str, float] = {}

    async def accept(self, body: bytes, signature: str | None) -> Verdict:
        received_at = clock.now()
        try:
            view = self._process.settings.latest()
            if not view.intake.enabled:
                return Verdict("not_accepted", "line_enabled is false")
            accounts = view.accounts
        except Unreadable as error:
            return Verdict("not_accepted", str(error))
        if not (accounts.recent().usable or accounts.usable):
            return Verdict("not_accepted", str(accounts.trouble or "config.toml has no LINE credentials"))
        if not signature:
            return Verdict("bad_request", "there is no x-line-signature")
        try:
            account = await self._signers.find(accounts, body, signature)
        except Overloaded:
            return Verdict("not_accepted", "too many requests are waiting for their signatures to be checked")
        if account is None:
            if trouble := accounts.recent().trouble:
                return Verdict("not_accepted", str(trouble))
            return Verdict("bad_signature", "the signature matches no channel secret")
        try:
            destination, events = parse_envelope(body)
        except Refused as error:
            return Verdict("bad_request", str(error))
        if not events:
            return _ACCEPTED
        envelope = intake.Envelope(destination, events, account.credential, received_at)
        try:
            new = await self._process.writer.submit(lambda inbox: intake.accept(inbox, envelope))
        except Exception as error:
            return Verdict("not_accepted", log.describe(error))
        return _ACCEPTED if new else _DUPLICATE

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
