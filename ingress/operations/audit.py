"""security_audit.jsonl: who asked for what, and what came of it."""

import os
from datetime import UTC, datetime
from typing import Any

import orjson

from ingress.operations.masking import masked
from ingress.platform import clock, log
from ingress.platform.errors import Refused
from ingress.platform.home import Home


def record(
    home: Home, event_type: str, *, severity: str = "info", agent_id: str | None = None, **details: Any
) -> None:
    """Append one line. What it reports has happened already, so a failure is logged and not raised."""
    entry = {
        "timestamp": datetime.fromtimestamp(clock.now(), UTC),
        "event_type": event_type,
        "agent_id": agent_id,
        "severity": severity,
        "details": details,
    }
    try:
        line = orjson.dumps(masked(entry), default=str, option=orjson.OPT_APPEND_NEWLINE)
        descriptor = os.open(home.audit, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            # One write, so that the lines of several processes never mix.
            os.write(descriptor, line)
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except (OSError, orjson.JSONEncodeError) as error:
        log.failure("audit_unwritten", error, event_type=event_type)


def refusal(home: Home, event_type: str, error: Refused, **details: Any) -> None:
    record(home, event_type, severity="warning", outcome="refused", code=error.code, **details)
