"""Turns a TOML file into checked settings, or into an error that names the file and the key."""

import difflib
import ipaddress
import re
import tomllib
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

import attrs
import cattrs
from cattrs.errors import ForbiddenExtraKeysError

from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused

T = TypeVar("T")
Table = dict[str, Any]
Validator = Callable[[Any, Any, Any], None]

_OWN_HEADERS = ("content-length", "content-type", "transfer-encoding", "x-line-signature")


class Unreadable(Refused):
    """Settings could not be read. That is never evidence that they changed."""

    def __init__(self, message: str) -> None:
        super().__init__(mask_ids(message), "settings_unreadable")


class Mistake(Unreadable):
    """A person has to correct the settings. The events that are affected wait for as long as that takes."""

    def __init__(self, subject: str, message: str) -> None:
        super().__init__(message)
        # What is wrong: a file, an account or an employee. It names the hold of the waiting events.
        self.subject = mask_ids(subject)


def parse(name: str, data: bytes) -> Table:
    try:
        table: Table = lower_keys(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise Unreadable(f"{name}: not UTF-8 text; save it again as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{name}: not valid TOML: {error}{_look_alike(data, str(error))}") from None
    return table


def structure(name: str, table: Table, kind: type[T], path: str = "") -> T:
    try:
        return _converter.structure(table, kind)
    except cattrs.BaseValidationError as error:
        problems = (found.rpartition(" @ ") for found in cattrs.transform_error(error, path, _explain))
        said = "; ".join(f"{where.lstrip('.')}: {what}".lstrip(": ") for what, _, where in problems)
        raise Unreadable(f"{name}: {said}") from None
    except (ValueError, AttributeError, TypeError) as error:
        # It is no table itself, so there are no keys for cattrs to gather errors from.
        raise Unreadable(f"{name}: {path}: {_explain(error, kind)}") from None


def table_of(name: str, parsed: Table, table: str) -> Table:
    """One table of a parsed file, which may leave it out."""
    if not isinstance(found := parsed.get(table, {}), dict):
        raise Unreadable(f"{name}: {table}: must be a table")
    return found


def read_with(kind: type[T], read: Callable[[Any], T]) -> None:
    """For a table whose keys are not the fields of a class. `read` raises ValueError for a bad one."""
    _converter.register_structure_hook(kind, lambda value, _: read(value))


def unknown_key(key: str, known: list[str]) -> str:
    near = difflib.get_close_matches(key, known, n=1)
    return f"unknown key {key} (did you mean {near[0]}?)" if near else f"unknown key {key}"


def between(low: float, high: float) -> Validator:
    def check(_: object, attribute: "attrs.Attribute[float]", value: float) -> None:
        if not low <= value <= high:
            raise ValueError(f"{attribute.name} must be from {low} to {high}")

    return check


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def http_url(_: object, attribute: "attrs.Attribute[str]", value: str) -> None:
    parts = urlsplit(value)
    if (value or attribute.default) and not (parts.scheme in ("http", "https") and parts.hostname):
        raise ValueError(f"{attribute.name} must be an http:// or https:// address")


def header_names(_: object, __: object, headers: dict[str, str]) -> None:
    for name in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("headers has a name with a character that HTTP does not allow")
        if name in _OWN_HEADERS:
            raise ValueError(f"headers cannot set {name}")


def _look_alike(data: bytes, error: str) -> str:
    """Names the character at fault if it only looks right, as a full-width = or a curly quote does."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        line = data.decode("utf-8-sig").replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
        found = line[int(place[2]) - 1 :][:1]
        if found == "\r":
            return "; lines must end in LF or CRLF"
        if not found.isascii():
            return f"; that character is a {unicodedata.name(found, 'control character')}"
    return ""


def lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    table: Table = {}
    for key, item in value.items():
        if (name := key.strip().lower()) in table:
            raise ValueError(f"{name} is given twice, in different letter case")
        table[name] = lower_keys(item)
    return table


def _explain(error: BaseException, _: type | None) -> str:
    # Values are never quoted: any of them may be a secret in the wrong place.
    if isinstance(error, ForbiddenExtraKeysError):
        known = [field.alias for field in attrs.fields(error.cl)]
        return "; ".join(unknown_key(key, known) for key in sorted(error.extra_fields))
    if isinstance(error, KeyError):
        return "is required"
    return str(error) if isinstance(error, ValueError) else "must be a table"


def _expect(value: Any, kinds: tuple[type, ...], wanted: str) -> Any:
    # cattrs would coerce, and "false" would become true.
    if type(value) not in kinds:
        raise ValueError(f"must be {wanted}")
    return value


def _choice(value: Any, kind: Any) -> str:
    choices: dict[str, str] = {choice.lower(): choice for choice in get_args(kind)}
    if (choice := choices.get(str(value).strip().lower())) is None:
        raise ValueError("must be one of " + ", ".join(f'"{choice}"' for choice in choices.values()))
    return choice


def _strings(value: Any, _: Any) -> tuple[str, ...]:
    wanted = "a list of quoted strings"
    return tuple(_expect(item, (str,), wanted) for item in _expect(value, (list,), wanted))


def _table_hook(kind: type) -> Callable[[Any, Any], Any]:
    hook: Callable[[Any, Any], Any] = cattrs.gen.make_dict_structure_fn(
        kind, _converter, _cattrs_forbid_extra_keys=True, _cattrs_use_alias=True
    )
    return lambda value, _: hook(_expect(value, (dict,), "a table"), kind)


_converter = cattrs.Converter()
_converter.register_structure_hook(str, lambda value, _: _expect(value, (str,), "a quoted string").strip())
_converter.register_structure_hook(int, lambda value, _: _expect(value, (int,), "a whole number"))
_converter.register_structure_hook(float, lambda value, _: float(_expect(value, (int, float), "a number")))
_converter.register_structure_hook(bool, lambda value, _: _expect(value, (bool,), "true or false, unquoted"))
_converter.register_structure_hook_func(lambda kind: getattr(kind, "__origin__", None) is Literal, _choice)
_converter.register_structure_hook_func(lambda kind: kind == tuple[str, ...], _strings)
_converter.register_structure_hook_factory(attrs.has, _table_hook)
