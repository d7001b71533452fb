"""Structured log lines: a stable event name and a few fields, never message text or a LINE id.

Under systemd they go to the journal, and otherwise to stderr, a commit's lines in one system call.
There are several for every event: a general logging library would cost more than the SQL that they report.
"""

import functools
import logging
import os
import re
import time
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import orjson

from ingress import journal
from ingress.digests import mask_ids
from ingress.errors import Refused

Level = Literal["info", "warning", "error"]
Record = tuple[Level, str, Mapping[str, object]]

_PRIORITIES = {"info": 6, "warning": 4, "error": 3}


def info(event: str, /, **fields: object) -> None:
    emit([("info", event, fields)])


def warning(event: str, /, **fields: object) -> None:
    """For what needs a person; everything routine is `info`."""
    emit([("warning", event, fields)])


def failure(event: str, error: BaseException, /, **fields: object) -> None:
    emit([("error", event, {**fields, "error": describe(error)})])


def describe(error: BaseException) -> str:
    """An exception's kind and place. Its own text may quote a message or a token, so it stays out."""
    if isinstance(error, Refused):
        return str(error)
    kind = type(error).__name__
    if isinstance(error, OSError) and error.errno:
        kind += f" ({os.strerror(error.errno)})"
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " < ".join([kind, *(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))])


def emit(records: Iterable[Record]) -> None:
    if to_journal := _journal():
        to_journal.write(map(_entry, records))
        return
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    lines = "".join([f"{stamp} {level} {line(event, fields)}\n" for level, event, fields in records])
    # A full disk under the log must not stop the service.
    with suppress(OSError):
        os.write(2, lines.encode())


def line(event: str, fields: Mapping[str, object]) -> str:
    for key, value in fields.items():
        if value is not None:
            text = str(value)
            if " " in text or not text.isprintable():
                text = _quoted(text)
            event += f" {key}={text}"
    return event


def _entry(record: Record) -> journal.Entry:
    level, event, fields = record
    named = f"EVENT={event}\n"
    for key, value in fields.items():
        if value is not None:
            text = str(value)
            named += f"{key.upper()}={text if text.isprintable() else _quoted(text)}\n"
    # A field may be repeated, which puts an alert into the story of each event that it names.
    if several := fields.get("ingress_ids"):
        named += "".join(f"INGRESS_ID={one}\n" for one in re.findall(r"\w+", str(several)))
    return _PRIORITIES[level], line(event, fields), named


def _quoted(text: str) -> str:
    # A file's name may hold bytes that are not UTF-8.
    return orjson.dumps(text.encode(errors="replace").decode()).decode()


@functools.cache
def _journal() -> journal.Journal | None:
    return journal.Journal() if journal.owns_stderr() else None


# Each process has a socket of its own, and so a send buffer of its own.
os.register_at_fork(after_in_child=_journal.cache_clear)


class Handler(logging.Handler):
    """For what libraries log. Of its arguments, which may be anything, only numbers and signals are kept."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        harmless = all(re.fullmatch(r"\d{1,9}|SIG[A-Z]{2,6}", str(one)) for one in record.args or ())
        said = mask_ids((record.getMessage() if harmless else str(record.msg)).partition("\n")[0][:200])
        warning("library_warning", source=record.name, said=said, error=error and describe(error))
