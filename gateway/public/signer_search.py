"""Finds the account that signed a webhook, at a cost that does not grow with the number of accounts.

A body names its channel in `destination`. The account that last signed for that destination is tried first.
Any other request needs a search through every secret, which runs on a thread unless it is small.
"""

import asyncio
import re
import time
from collections.abc import Sequence

from attrs import define

from ingress.config.accounts import Account, Accounts
from ingress.line.signature import verify
from ingress.platform.threads import run_in_thread

_DESTINATION = re.compile(rb'"destination"\s{0,8}:\s{0,8}"([^"]{1,64})"')
_MAX_DESTINATIONS = 20_000
# Work is measured in bytes hashed. Beginning a signature costs about as much as hashing this many.
_SETUP_BYTES = 4 << 10
# A search that is no more work than this, or that has one secret to try, is not worth a thread.
_INLINE_BYTES = 128 << 10
# Searches share a thread. Each does about this much work before the next may use it.
_SLICE_BYTES = 4 << 20
# Bodies over this size have a queue of their own, so an ordinary webhook never waits behind one.
_SMALL_BYTES = 64 << 10
# The limit on the total size of the bodies that wait for a search, and the time limit of one search.
_WAITING_BYTES = 32 << 20
_SEARCH_SECONDS = 60


class Overloaded(Exception):
    """The search was given up, so the signature is not known to be wrong."""


@define(eq=False)
class _Search:
    body: bytes
    signature: str
    destination: bytes
    result: asyncio.Future[Account | None]
    verified: bool = False

    @property
    def size(self) -> int:
        return len(self.body) + _SETUP_BYTES

    def signed_by(self, account: Account) -> bool:
        return verify(account.secret, self.body, self.signature)

    def first_match(self, secrets: Sequence[str]) -> str | None:
        return next((secret for secret in secrets if verify(secret, self.body, self.signature)), None)


class SignerSearch:
    def __init__(self) -> None:
        # For each destination, the secret to try first. If it is wrong, a full search follows.
        self._secret_of: dict[bytes, str] = {}
        # The unfinished searches, in order of arrival.
        self._waiting: dict[_Search, None] = {}
        self._waiting_bytes = 0
        # How many requests are verified and have yet to return to their callers.
        self._returning = 0
        self._small_queue, self._large_queue = asyncio.Lock(), asyncio.Lock()

    async def find(self, accounts: Accounts, body: bytes, signature: str) -> Account | None:
        """None if no account signed it. Raises Overloaded."""
        named = _DESTINATION.search(body)
        destination = named[1] if named else b""
        likely = accounts.with_secret(self._secret_of.get(destination, ""))
        if likely and verify(likely.secret, body, signature):
            await self._let_earlier_requests_return()
            return likely

        search = _Search(body, signature, destination, asyncio.get_running_loop().create_future())
        self._add(search)
        task = asyncio.create_task(self._run(search, accounts, {likely.secret} if likely else set()))
        try:
            async with asyncio.timeout(_SEARCH_SECONDS):
                return await search.result
        except TimeoutError:
            raise Overloaded from None
        finally:
            task.cancel()
            self._remove(search)
            self._returning -= search.verified

    async def _let_earlier_requests_return(self) -> None:
        """Keep the requests in order, which the relay needs.

        The result of a search takes one iteration of the event loop to reach its caller. A request that
        needed no search must not overtake it.
        """
        if self._returning:
            self._returning += 1
            try:
                await asyncio.sleep(0)
            finally:
                self._returning -= 1

    def _add(self, search: _Search) -> None:
        self._waiting[search] = None
        self._waiting_bytes += search.size
        while self._waiting_bytes > _WAITING_BYTES:
            # Give up on the largest, so that large bodies cannot keep an ordinary webhook out.
            self._finish(max(self._waiting, key=lambda one: one.size), Overloaded())

    def _remove(self, search: _Search) -> None:
        if search in self._waiting:
            del self._waiting[search]
            self._waiting_bytes -= search.size

    def _finish(self, search: _Search, outcome: Account | Exception | None) -> None:
        self._remove(search)
        if search.result.done():
            return
        if isinstance(outcome, Exception):
            search.result.set_exception(outcome)
        else:
            search.result.set_result(outcome)
            search.verified = outcome is not None
            self._returning += search.verified

    async def _run(self, search: _Search, accounts: Accounts, tried: set[str]) -> None:
        try:
            began_at = time.monotonic()
            account = await self._try(search, accounts, accounts.recent().secrets, tried)
            if not account:
                # A secret's file may have been replaced since it was last read.
                await asyncio.sleep(accounts.seconds_until_reread(began_at))
                account = await self._try(search, accounts, accounts.read_since(began_at).secrets, tried)
        except Exception as error:
            self._finish(search, error)
            return
        if account:
            self._learn(search, account)
        else:
            self._finish(search, None)

    async def _try(
        self, search: _Search, accounts: Accounts, secrets: Sequence[str], tried: set[str]
    ) -> Account | None:
        untried = [secret for secret in secrets if secret not in tried]
        inline = len(untried) == 1 or len(untried) * search.size <= _INLINE_BYTES
        queue = self._small_queue if len(search.body) <= _SMALL_BYTES else self._large_queue
        step = max(1, _SLICE_BYTES // search.size)
        for start in range(0, len(untried), step):
            some = untried[start : start + step]
            if inline:
                secret = search.first_match(some)
            else:
                async with queue:
                    secret = await run_in_thread(search.first_match, some)
            if secret:
                account = accounts.with_secret(secret)
                return account if account and account.secret == secret else None
            tried.update(some)
        return None

    def _learn(self, found: _Search, account: Account) -> None:
        if len(self._secret_of) >= _MAX_DESTINATIONS:
            self._secret_of.clear()
        self._secret_of[found.destination] = account.secret
        # The account's other requests end their searches now, in order, or a later one would overtake them.
        for search in [one for one in self._waiting if one.destination == found.destination]:
            if search is found or search.signed_by(account):
                self._finish(search, account)
