"""What came of the latest forms, so that Back, reload and a double click never act twice.

Every form is answered with a redirect. Where its answer is a page, such as a refusal or a result, that
page is kept here and gets an address. It is all in memory: after a restart, a repeated form meets the
checks of its own operation, and a kept page says that it is gone.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

from gateway.admin.dashboard.visit import Fields, Redirect, View
from ingress.operations.users import Role
from ingress.platform.digests import digest
from ingress.platform.errors import Refused

T = TypeVar("T")

_KEPT = 200
_KEPT_SECONDS = 3600
_PASSWORDS = ("password", "password_again", "current")


class KeptPage(NamedTuple):
    """It is drawn anew on each visit, with what was typed into the form."""

    role: Role | None
    view: View
    fields: Fields
    error: Refused | None = None
    # What is drawn instead if `view` refuses.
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
    """For the event loop only."""

    def __init__(self) -> None:
        self._answers: _Recent[asyncio.Future[Redirect]] = _Recent()
        self._pages: _Recent[KeptPage] = _Recent()

    async def once(self, path: str, body: str, submit: Callable[[], Awaitable[Redirect]]) -> Redirect:
        """A form that is sent again gets its first answer. Each drawing of a form has a body of its own."""
        answer = self._answers.get(key := digest(path, body))
        if answer is None or (answer.done() and answer.exception()):
            self._answers.add(key, answer := asyncio.ensure_future(submit()))
        # On a double click the browser abandons the first request, which must still run to its end.
        return await asyncio.shield(answer)

    def keep(self, token: str, page: KeptPage) -> Redirect:
        """Only the session that sent the form can open its page."""
        fields = {name: values for name, values in page.fields.items() if name not in _PASSWORDS}
        self._pages.add(digest(token, key := secrets.token_hex(16)), page._replace(fields=fields))
        return Redirect(f"/forms/{key}")

    def page(self, token: str, key: str) -> KeptPage | None:
        return self._pages.get(digest(token, key))
