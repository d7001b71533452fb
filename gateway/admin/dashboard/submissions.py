"""Remembers the results of recent forms, so that Back, reload and a double click never act twice.

Every form is answered with a redirect. If its result is a page, such as an error or a preview, that page
is kept here and gets an address under /forms/. All this is in memory. After a restart, a kept page says that
it is gone, and only the operation's own checks stop a repeated form.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

from gateway.admin.dashboard.views import Fields, Redirect, View
from ingress.operations.users import Role
from ingress.platform.digests import digest
from ingress.platform.errors import Refused

T = TypeVar("T")

_KEPT = 200
_KEPT_SECONDS = 3600
_PASSWORDS = ("password", "password_again", "current")


class KeptPage(NamedTuple):
    """A page that is rendered again each time it is opened, with what was typed into its form."""

    role: Role | None
    view: View
    fields: Fields
    error: Refused | None = None
    # The view that is used instead if `view` raises Refused.
    otherwise: View | None = None


class _Recent(Generic[T]):
    def __init__(self) -> None:
        self._entries: dict[str, T] = {}

    def get(self, key: str) -> T | None:
        return self._entries.get(key)

    def add(self, key: str, value: T) -> None:
        self._entries[key] = value
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._entries.pop, key, None)
        if len(self._entries) > _KEPT:
            del self._entries[next(iter(self._entries))]


class Submissions:
    """It is not thread-safe, so only the event loop may use it."""

    def __init__(self) -> None:
        self._results: _Recent[asyncio.Future[Redirect]] = _Recent()
        self._pages: _Recent[KeptPage] = _Recent()

    async def once(self, path: str, body: str, submit: Callable[[], Awaitable[Redirect]]) -> Redirect:
        """Call `submit`, unless the same form was sent before. In that case, return the first result.

        Each rendering of a form has a random `once` field, so only a repeat has the same body.
        """
        result = self._results.get(key := digest(path, body))
        if result is None or (result.done() and result.exception()):
            self._results.add(key, result := asyncio.ensure_future(submit()))
        # On a double click the browser abandons the first request, which must still run to its end.
        return await asyncio.shield(result)

    def keep(self, token: str, page: KeptPage) -> Redirect:
        """Only the session that sent the form can open its page."""
        fields = {name: values for name, values in page.fields.items() if name not in _PASSWORDS}
        self._pages.add(digest(token, key := secrets.token_hex(16)), page._replace(fields=fields))
        return Redirect(f"/forms/{key}")

    def page(self, token: str, key: str) -> KeptPage | None:
        return self._pages.get(digest(token, key))
