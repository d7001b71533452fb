"""A bot may issue short-lived channel tokens for itself. LINE tells us which account such a token is for."""

import asyncio

from ingress.config.accounts import Account
from ingress.config.settings import View
from ingress.line.api import Client
from ingress.line.webhook import string
from ingress.platform import clock
from ingress.platform.digests import digest
from ingress.platform.threads import run_in_thread

# A token that has been revoked is still accepted for this long.
_TRUSTED_SECONDS = 60
_MAX_REMEMBERED = 4096
_ASKED_AT_ONCE = 16


class CannotVerify(Exception):
    """LINE neither accepted nor refused the token."""


class OwnTokens:
    def __init__(self) -> None:
        # By a token's digest: the user id of its official account, and when LINE said so.
        self._verified: dict[str, tuple[str, float]] = {}
        # The same id for each configured account, by its credential.
        self._configured: dict[str, str] = {}

    async def account(self, view: View, token: str) -> Account | None:
        """None unless the token belongs to one of our accounts. Raises CannotVerify or transport's errors."""
        if not (token and token.isascii() and token.isprintable()):
            return None
        key, channels = digest(token), view.config.channels
        bot_id, verified_at = self._verified.get(key, ("", 0))
        if not bot_id or clock.steady() - verified_at > _TRUSTED_SECONDS:
            if not (bot_id := await _bot_id(Client(channels.line_api_url, channels.line_data_url, token))):
                return None
            if len(self._verified) >= _MAX_REMEMBERED:
                self._verified.clear()
            self._verified[key] = (bot_id, clock.steady())
        return await self._configured_with(view, bot_id)

    async def _configured_with(self, view: View, bot_id: str) -> Account | None:
        accounts = view.accounts.recent().usable
        unknown = [account for account in accounts if account.credential not in self._configured]
        failure: BaseException | None = None
        while True:
            if found := next((a for a in accounts if self._configured.get(a.credential) == bot_id), None):
                return found
            if not unknown:
                break
            batch, unknown = unknown[:_ASKED_AT_ONCE], unknown[_ASKED_AT_ONCE:]
            asking = [_bot_id(view.client(account)) for account in batch]
            for account, result in zip(
                batch, await asyncio.gather(*asking, return_exceptions=True), strict=True
            ):
                if isinstance(result, BaseException):
                    failure = result
                elif result:
                    self._configured[account.credential] = result
        if failure:
            raise failure
        return None


async def _bot_id(client: Client) -> str:
    """Empty if LINE refuses the token."""
    response = await run_in_thread(client.call, "GET", "/v2/bot/info")
    if response.status == 429 or response.status >= 500:
        raise CannotVerify
    return string(response.fields, "userId") if response.status == 200 else ""
