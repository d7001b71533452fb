"""Settings that come from environment variables. They are laid over the files, and are never written down."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import attrs

from ingress.config import schema
from ingress.config.employee import AgentFile
from ingress.config.schema import Table, Unreadable
from ingress.config.service import Config
from ingress.platform.home import Home

CONFIG, AGENT = "DUDUCLAW_CONFIG__", "DUDUCLAW_AGENT__"
# The one employee whose keys the environment can set.
EMPLOYEE_ID = "assistant"

_KINDS: dict[str, type] = {CONFIG: Config, AGENT: AgentFile}
_FORWARD_TO = "DUDUCLAW_FORWARD_TO"
_SHORT_NAMES = {
    "DUDUCLAW_CHANNEL_SECRET": f"{CONFIG}CHANNELS__LINE_CHANNEL_SECRET",
    "DUDUCLAW_CHANNEL_TOKEN": f"{CONFIG}CHANNELS__LINE_CHANNEL_TOKEN",
    "DUDUCLAW_CHANNEL_ID": f"{CONFIG}CHANNELS__LINE_CHANNEL_ID",
    "DUDUCLAW_LANGUAGE": f"{CONFIG}GENERAL__DEFAULT_LANGUAGE",
    _FORWARD_TO: f"{AGENT}RUNTIME__URL",
}
# What `init --forward-to` writes besides the address.
_FOR_FORWARDING = {
    f"{AGENT}RUNTIME__PROVIDER": "webhook",
    f"{AGENT}RUNTIME__TIMEOUT_SECONDS": "60",
    f"{AGENT}RUNTIME__SAFE_TO_REPEAT": "true",
    f"{CONFIG}CHANNEL_INGRESS__LINE_WORKER_SLOTS": "128",
    f"{CONFIG}CHANNEL_INGRESS__UNBLOCK_AFTER_SECONDS": "900",
    f"{CONFIG}CHANNEL_INGRESS__AUTO_RETRY": "true",
}

Variables = Mapping[str, str]


def of(home: Home) -> Variables:
    """The variables describe the home that the environment names, and no scratch home or unpacked backup."""
    found = {name: value for name, value in os.environ.items() if is_setting(name) and value.strip()}
    return found if found and home.root == Home.find().root else {}


def is_setting(name: str) -> bool:
    return name in _SHORT_NAMES or name.startswith((CONFIG, AGENT))


def sets(variables: Variables, prefix: str) -> bool:
    return any(full.startswith(prefix) for _, full, _ in _assignments(variables))


def language(variables: Variables) -> str | None:
    """It can be read even if another variable has a mistake."""
    return {full: text for _, full, text in _assignments(variables)}.get(_SHORT_NAMES["DUDUCLAW_LANGUAGE"])


def overlay(written: Table, variables: Variables, prefix: str) -> Table:
    """A file's table with the variables of that prefix in it. Raises Unreadable, naming the variable."""
    for name, full, text in _assignments(variables):
        if full.startswith(prefix):
            path = full.removeprefix(prefix).lower().split("__")
            try:
                _require_utf8(text)
                written = _with_value(written, _KINDS[prefix], path, name, text)
            except ValueError as error:
                raise Unreadable(f"{name}: {error}") from None
    return written


def _require_utf8(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("not UTF-8 text") from None


def _assignments(variables: Variables) -> Iterator[tuple[str, str, str]]:
    """Each variable's name, the full name that it stands for, and its text. A later one wins."""
    if _FORWARD_TO in variables:
        yield from ((_FORWARD_TO, full, text) for full, text in _FOR_FORWARDING.items())
    yield from ((name, full, variables[name]) for name, full in _SHORT_NAMES.items() if name in variables)
    for name in sorted(variables.keys() - _SHORT_NAMES.keys(), key=_in_order):
        yield name, name, variables[name]


def _in_order(name: str) -> list[str]:
    # The second entry of a list comes before the tenth.
    return [part.zfill(9) if part.isdecimal() else part for part in name.split("__")]


def _with_value(old: Any, kind: Any, path: list[str], name: str, text: str) -> Any:
    """A copy of `old`, which is of that kind, with the value at the end of the path."""
    if not path:
        return _value(kind, text)
    key, *rest = path
    if get_origin(kind) is UnionType:
        # A table that may be left out, such as [handover].
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple:
        entries = list(old) if isinstance(old, list) else []
        if not key.isdecimal() or (index := int(key)) > len(entries):
            raise ValueError("the entries of a list are numbered from 0, without gaps")
        entry = _with_value(next(iter(entries[index:]), None), get_args(kind)[0], rest, name, text)
        return [*entries[:index], entry, *entries[index + 1 :]]
    table = old if isinstance(old, dict) else {}
    if not attrs.has(kind):
        if rest or not (get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, dict))):
            raise ValueError(schema.unknown_key(path[-1], []))
        # The name of a variable cannot have the hyphens of a header's name.
        return table | {key.replace("_", "-") if get_origin(kind) is dict else key: text}
    fields = attrs.fields_dict(kind)
    if not (field := fields.get(key)):
        raise ValueError(schema.unknown_key(key, list(fields)))
    value = _with_value(table.get(key), field.type, rest, name, text)
    if not rest:
        checked = schema.structure(name, value, field.type, key)  # type: ignore[arg-type]
        if field.validator:
            field.validator(None, field, checked)
    return table | {key: value}


def _value(kind: Any, text: str) -> Any:
    if kind is str or get_origin(kind) is Literal:
        return text
    try:
        return schema.lower_keys(tomllib.loads(f"value = {text}")["value"])
    except tomllib.TOMLDecodeError:
        # The check of its type then says what is wanted.
        return text
