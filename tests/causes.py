"""Finds the causes and the terms that an operator can be shown, for causes.po and terms.po."""

import ast
import errno
import itertools
import os
import re

from ingress.platform.causes import SEPARATOR

# The text that is given to one of these is a cause.
_CALLS = {
    *(
        "Refused",
        "Unreadable",
        "Unsettled",
        "Mistake",
        "_mistake",
        "Unavailable",
        "Unreachable",
        "Unfit",
        "LeaseLost",
        "NotTold",
        "Damaged",
        "UsageError",
        "BadParameter",
    ),
    *("TurnFailed", "TurnInterrupted", "RuntimeUnavailable", "NotFetched", "NotSent", "Malformed"),
    "NotTranscribed",
    *("Interrupted", "interrupt", "stop", "Outcome", "Sent"),
}
# What these refuse goes only to the log, or to a program.
_NOT_FOR_OPERATORS = (
    *("gateway/public/", "gateway/relay/", "gateway/proxy/", "gateway/admin/rpc.py", "ingress/line/"),
    *("workers/guard/", "cli/commands/turn.py", "simulator/"),
)
_SYSTEM_ERRORS = (
    *(
        "EACCES",
        "EPERM",
        "ENOENT",
        "EISDIR",
        "ENOTDIR",
        "ENOSPC",
        "EDQUOT",
        "EROFS",
        "EIO",
        "EMFILE",
        "ELOOP",
    ),
    *("ENOEXEC", "EPIPE", "ECONNREFUSED", "ECONNRESET", "EHOSTUNREACH", "ENETUNREACH", "EADDRINUSE"),
    "EADDRNOTAVAIL",
)
# Causes that come from a library, or that the source puts together before it raises them.
OTHERS = (
    *(os.strerror(getattr(errno, name)) for name in _SYSTEM_ERRORS),
    *("Name or service not known", "Temporary failure in name resolution", "RemoteDisconnected"),
    *("certificate not trusted", "TLS failed", "HTTP {0}", "changed"),
    "no speech was heard",
    *("database is locked", "database disk image is malformed", "file is not a database", "disk I/O error"),
    *("database or disk is full", "unable to open database file", "attempt to write a readonly database"),
    *("{0} (at line {1}, column {2})", "{0} (at end of document)", "Invalid value", "Invalid statement"),
    *("Illegal character {0}", "Found invalid character {0}", "Cannot overwrite a value", "Unclosed array"),
    *("Cannot declare {0} twice", "Unterminated string", "Unescaped {0} in a string", "Expected {0}"),
    *("Expected {0} after a key in a key/value pair", "Expected {0} at the end of a table declaration"),
    *("Expected {0} at the end of an array declaration", "Invalid initial character for a key part"),
    "Expected newline or end of document after a statement",
    *("lines must end in LF or CRLF", "that character is a {0}", "is required", "missing", "empty"),
    *("unknown key {0}", "unknown key {0} (did you mean {1}?)", "a quoted string", "a whole number"),
    *("a number", "true or false, unquoted", "a list of quoted strings", "a table", "must be one of {0}"),
    *("the variable is not set", "use secret://env/NAME or secret://file/PATH"),
    *("account {0} has no {1}", "{0} with presets/{1}"),
    *("interrupted", "the proxy answered HTTP {0}", "the sandbox cannot start", "not ready after {0} s"),
    *("the answer was cut off at the model's token limit", "the notification was not delivered"),
    *("the Push quota is used up", "the inbox cannot be written", "it is from a later release (schema {0})"),
    "it is {0}, but {1} is there, so it once held data. Nothing was touched. "
    "Put the database back or restore a backup",
    "to start with an empty one, move {0} away",
)
# Besides the states of an event: actions, roles, verdicts, kinds of event, columns, checks and processes.
TERMS = """
    close retry rerun resend repeat admin manager employee pending approved denied answered expired applied
    voided consumed unknown_request no_longer_pending wrong_kind text image video audio file sticker
    location postback follow unfollow join leave unsend reply push forwarded forwarded_late ok warning
    problem note id seq status reason kind account conversation sender agent run_id revision received_at
    retry_at attempt finished_at delivered_via provider_receipt progress detail at action actor
    apology_via refused_request withdrawn staffMessage
    confirmed_duplicate_risk behind user since email role alerts backup database disk inbox line permissions
    edge quota redelivery relay runtime service settings token webhook_test webhook_url
    transcription release replay copies webhook scheduler decision worker dashboard
""".split()  # noqa: SIM905


def causes_in_python(name, source):
    """Yields each clause of each cause, with {0}, {1} and so on where the source has values."""
    if name.startswith(_NOT_FOR_OPERATORS):
        return
    calls = _CALLS | {"ValueError"} if name.startswith("ingress/config/") else _CALLS
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] in calls:
            for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                for text in _texts(argument):
                    yield from map(_numbered, filter(_is_prose, SEPARATOR.split(text)[::2]))


def _texts(node):
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
        case ast.IfExp(_, one, other) | ast.BinOp(one, ast.Add(), other):
            yield from (*_texts(one), *_texts(other))


def _is_prose(clause):
    """A file's name or a code is not, and neither is the first part of a clause that is joined later."""
    return " " in clause and not clause.endswith(" ") and re.search(r"(?<!\S)[A-Za-z]{2,}(?!\S)", clause)


def _numbered(clause):
    numbers = itertools.count()
    return re.sub(r"\{\}", lambda _: f"{{{next(numbers)}}}", clause)
