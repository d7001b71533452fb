"""What a model is told in labels, as JSON for the operator's own program."""

from pathlib import Path
from typing import Any

import orjson

from ingress.conversations.message import Message
from ingress.line.webhook import LineEvent, string
from ingress.platform import clock
from workers.runtimes import labels
from workers.runtimes.base import RuntimeUnavailable, Turn


def write(turn: Turn, workspace: Path) -> dict[str, str]:
    """Returns the variable that names the file, which is removed with the workspace."""
    try:
        (path := workspace / "turn.json").write_bytes(_content(turn))
    except OSError as error:
        raise RuntimeUnavailable(f"the turn's file cannot be written: {error.strerror}") from None
    return {"DUDUCLAW_TURN_FILE": str(path)}


def _content(turn: Turn) -> bytes:
    incoming = turn.incoming
    now = labels.local_time(clock.now(), incoming.zone)
    return orjson.dumps(
        {
            "now": now.isoformat(timespec="seconds"),
            "weekday": labels.weekday(now),
            "timezone": str(now.tzinfo),
            "group": incoming.in_group,
            "messages": [
                _message(turn, message, part)
                for message, part in zip(incoming.messages, incoming.parts, strict=True)
            ],
        }
    )


def _message(turn: Turn, message: Message, part: LineEvent) -> dict[str, Any]:
    return {
        "id": part.message_id or None,
        "kind": message.kind,
        "text": message.text,
        "written_at": labels.local_time(message.written_at, turn.incoming.zone).isoformat(timespec="seconds"),
        "sender": message.sender,
        "name": message.name,
        "quoted_id": string(part.message, "quotedMessageId") or None,
        "attachment": str(turn.attachments_folder / message.attachment) if message.attachment else None,
        "media_type": message.media_type,
        "details": orjson.loads(message.details or "{}"),
    }
