"""How a log line reads: `event name=value ...`."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Literal, cast

import orjson

Level = Literal["info", "warning", "error"]
Line = tuple[Level, str, Mapping[str, object]]


def lines_of(record: logging.LogRecord) -> Sequence[Line]:
    """The message of one of our records is the lines that were logged together."""
    return cast(Sequence[Line], record.msg)


class LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return "\n".join(
            [f"{stamp} {level} {text(event, fields)}" for level, event, fields in lines_of(record)]
        )


def text(event: str, fields: Mapping[str, object]) -> str:
    for key, value in fields.items():
        if value is not None:
            shown = str(value)
            if " " in shown or not shown.isprintable():
                shown = quoted(shown)
            event += f" {key}={shown}"
    return event


def quoted(value: str) -> str:
    # A file's name may hold bytes that are not UTF-8.
    return orjson.dumps(value.encode(errors="replace").decode()).decode()
