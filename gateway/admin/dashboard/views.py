"""The request that a view is given, and the results that it may return."""

import re
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple

from gateway.admin.executor import RequestContext
from ingress.operations import actions, paging
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

Fields = Mapping[str, list[str]]

# Matches a path on this site. It excludes `//host` and `/\host`, which browsers read as another site.
_LOCAL = re.compile(r"/(\w[\w/%.-]*)?(\?[\w/%?=&.+:~*-]*)?", re.ASCII)
_PASSWORDS_DIFFER = OperatorText("the two passwords are not the same")
_NOT_FOUND = OperatorText("there is no such page")


class PageRequest(NamedTuple):
    context: RequestContext
    # The values from the path, the form and the query string.
    fields: Fields
    token: str

    @property
    def form_token(self) -> str:
        return digest("csrf", self.token)

    def raw(self, name: str) -> str:
        return self.fields.get(name, [""])[0]

    def text(self, name: str) -> str:
        return self.raw(name).strip()

    def number(self, name: str, default: int = 0) -> int:
        return self.whole(name, text) if (text := self.text(name)) else default

    def before(self) -> int:
        """Where this page of a list starts."""
        return self.number("before", paging.NEWEST)

    def whole(self, name: str, text: str) -> int:
        return actions.number(
            self.context.language, name, int(text) if text.isdecimal() and len(text) < 19 else None
        )

    def choice(self, name: str, choices: tuple[str, ...], default: str | None = None) -> Any:
        return actions.one_of(self.context.language, name, self.text(name).lower() or default, choices)

    def order(self) -> dict[str, object]:
        """The form's action on events, under the parameter names that the RPC uses."""
        texts = {name: self.text(name) for name in ("action", "note", "provider_receipt")}
        return {**texts, "confirm_duplicate_risk": bool(self.text("confirm_duplicate_risk"))}

    def new_password(self) -> str:
        password = self.raw("password")
        if self.fields.get("password_again", [password]) != [password]:
            raise Refused(_PASSWORDS_DIFFER(self.context.language), "invalid_password")
        return password

    def back(self, default: str = "/") -> str:
        """Where the reader came from, with its filter. A form passes it on in the field `back`."""
        return local(self.text("back"), default)

    def not_found(self) -> Refused:
        return Refused(_NOT_FOUND(self.context.language), "not_found")


class Page:
    def __init__(self, template: str, /, *, home: str = "/", **values: object) -> None:
        """`home` is the page's usual address, which its links use when it is shown under /forms/."""
        self.template, self.home, self.values = template, home, values


class Redirect(NamedTuple):
    to: str
    # The session's new token. An empty one ends the session.
    token: str | None = None
    # A key of `words.DONE`: the success message that the next page shows once.
    done: str | None = None


class Attachment(NamedTuple):
    name: str
    file: BinaryIO


Result = Page | Redirect | Attachment
View = Callable[[PageRequest], Result]


def local(address: str, default: str = "/") -> str:
    return address if _LOCAL.fullmatch(address) else default
