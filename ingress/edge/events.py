"""Storing events at the edge, and erasing them there."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson

from ingress.edge.database import Database
from ingress.inbox.retention import PAYLOAD_SECONDS
from ingress.line.webhook import LineEvent, string, table
from ingress.platform import clock
from ingress.platform.digests import chat_id, digest, event_id, mask

# An event as the SQL function `accept` takes it.
Row = dict[str, Any]

_EXPIRE_AT_ONCE = 5000


def row(destination: str, event: LineEvent, credential: str, received_at: float) -> Row:
    chat = chat_id(destination, event.conversation)
    unsends = string(table(event.fields, "unsend"), "messageId") if event.type == "unsend" else ""
    return {
        "id": event_id(destination, event.fields["webhookEventId"]),
        "credential": credential,
        "chat": chat,
        "sender": mask(event.sender),
        "message": digest(chat, event.message_id)[:32] if event.message_id else None,
        "unsends": digest(chat, unsends)[:32] if unsends else None,
        "kind": event.kind,
        "received_at": received_at,
        # Three lines of JSON. As bytes, they are safe from the database's encoding and from its ban on NUL.
        "content": encode(b"\n".join((orjson.dumps(destination), event.request or b"", event.dump()))),
    }


def unpack(content: bytes) -> tuple[str, LineEvent]:
    """The destination and the event that `row` stored."""
    destination, request, event = content.split(b"\n", 2)
    return orjson.loads(destination), LineEvent.load(event, request or None)


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


async def accept(database: Database, rows: Sequence[Row]) -> set[str]:
    """Commit the events, in this order. Returns the ids of those that were new."""
    [(new,)] = await database.run("SELECT duduclaw.accept(%s::json)", (orjson.dumps(rows).decode(),))
    return set(new)


async def finished(database: Database, ids: list[str]) -> set[str]:
    query = "SELECT id FROM duduclaw.events WHERE id = ANY (%s) AND finished_at IS NOT NULL"
    return {found.id for found in await database.run(query, (ids,))}


async def forget(database: Database, user: str) -> int:
    """Erase what the edge has of a person, given as a LINE id or a # digest. Returns the number of texts."""
    person = user if user.startswith("#") else mask(user)
    [(count,)] = await database.run("SELECT duduclaw.forget(%s)", (person,))
    return int(count)


async def expire(database: Database, retention_days: int) -> bool:
    """Erase some of what is too old to keep. Returns whether there is more."""
    values = (clock.now() - PAYLOAD_SECONDS, retention_days, _EXPIRE_AT_ONCE)
    [(more,)] = await database.run("SELECT duduclaw.expire(%s, %s::integer, %s::integer)", values)
    return bool(more)
