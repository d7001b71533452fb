"""Changing one key of a settings file, with its comments, its layout and every other key left as they are."""

import codecs
from collections.abc import MutableMapping
from typing import Any

from ingress.config import schema
from ingress.config.schema import Unreadable
from ingress.platform.errors import Refused


def with_value(name: str, data: bytes, table: str, key: str, value: object) -> bytes:
    """The file's new content. A value of None removes the key. Raises Refused."""
    # Imported here: it is slow to import, and seldom needed.
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    before = schema.parse(name, data)
    wanted = {one: old for one, old in schema.table_of(name, before, table).items() if one != key}
    text = data.decode("utf-8-sig")
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        section = document.setdefault(_spelling(document, table), tomlkit.table())
        if value is None:
            section.pop(_spelling(section, key), None)
        else:
            section[_spelling(section, key)] = wanted[key] = value
    except TOMLKitError as error:
        raise Unreadable(f"{name}: {type(error).__name__}: set {key} by hand") from None
    edited = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    result = edited.encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8")
    # The file may hold credentials: it is replaced only by one that says the same, but for this key.
    if {table: {}} | schema.parse(name, result) != before | {table: wanted}:
        raise Refused(f"{name} is laid out in a way that cannot be edited: set {key} by hand")
    return result


def _spelling(table: MutableMapping[str, Any], name: str) -> str:
    return next((key for key in table if key.strip().lower() == name), name)
