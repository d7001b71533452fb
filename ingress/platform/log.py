"""Structured log lines: a stable event name and a few fields, never message text or a LINE id.

They go through the standard `logging`: to the journal under systemd, and otherwise to stderr.
"""

import logging
import os
import re
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from ingress.platform import journal
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.log_format import Level as Level
from ingress.platform.log_format import Line, LineFormatter
from ingress.platform.log_output import DroppingHandler

Record = Line

logger = logging.getLogger("duduclaw")
# The root logger's handler is for libraries, and passes their records on to this logger.
logger.propagate = False

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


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


def emit(lines: Sequence[Line]) -> None:
    """A commit's lines share one LogRecord and one write: a LogRecord costs more than a line does."""
    if lines:
        # Logger.log would also search the stack for the caller, which no line shows.
        logger.handle(_record(lines))


def _record(lines: Sequence[Line]) -> logging.LogRecord:
    level = max([_LEVELS[level] for level, _, _ in lines])
    return logging.LogRecord(logger.name, level, "", 0, lines, None, None)


def _dropped_record(count: int) -> logging.LogRecord:
    return _record([("warning", "log_lines_dropped", {"count": count})])


def start(on_drop: Callable[[int], object] = lambda _: None) -> None:
    """Give this process a handler of its own. `on_drop` is told how many lines could not be written."""
    handler = (journal.JournalHandler if journal.owns_stderr() else DroppingHandler)(_dropped_record, on_drop)
    handler.setFormatter(LineFormatter())
    logger.handlers = [handler]


start()


class Handler(logging.Handler):
    """For what libraries log. Of its arguments, which may be anything, only numbers and signals are kept."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        harmless = all(re.fullmatch(r"\d{1,9}|SIG[A-Z]{2,6}", str(one)) for one in record.args or ())
        said = mask_ids((record.getMessage() if harmless else str(record.msg)).partition("\n")[0][:200])
        warning("library_warning", source=record.name, said=said, error=error and describe(error))
