"""A bot may issue short-lived channel tokens for itself. LINE tells us which account such a token is for."""

from ingress.config.settings import View
from ingress.inbox.storage.connection import Inbox
from ingress.line.api import Client
from ingress.line.webhook import string
from ingress.platform import clock
from ingress.platform.digests import digest
from ingress.platform.threads import run_in_thread
from ingress.routing import channels

# A token that has been revoked is still accepted for this long.
_TRUSTED_SECONDS = 60
_MAX_REMEMBERED = 4096


class CannotVerify(Exception):
    """LINE neither accepted nor refused the token."""


class OwnTokens:
    def __init__(self) -> None:
        # By a token's digest: the credential of its account, and when LINE confirmed the token.
        self._verified: dict[str, tuple[str, float]] = {}

    async def credential(self, view: View, inbox: Inbox, token: str) -> str | None:
        """None unless the token belongs to one of our accounts. Raises CannotVerify or transport's errors."""
        if not (token and token.isascii() and token.isprintable()):
            return None
        key, urls = digest(token), view.config.channels
        if (known := self._verified.get(key)) and clock.steady() - known[1] < _TRUSTED_SECONDS:
            return known[0]
        if not (bot_id := await _bot_id(Client(urls.line_api_url, urls.line_data_url, token))):
            return None
        for account in view.accounts.recent().usable:
            if channels.same_channel(inbox, account, bot_id):
                if len(self._verified) >= _MAX_REMEMBERED:
                    self._verified.clear()
                self._verified[key] = (account.credential, clock.steady())
                return account.credential
        return None


async def _bot_id(client: Client) -> str:
    """Empty if LINE refuses the token."""
    response = await run_in_thread(client.call, "GET", "/v2/bot/info")
    if response.status == 429 or response.status >= 500:
        raise CannotVerify
    return string(response.fields, "userId") if response.status == 200 else ""
