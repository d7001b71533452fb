"""Reaching the edge's database from a command. psycopg is imported only when it is needed."""

import asyncio
from importlib.util import find_spec

from ingress.config.settings import Settings
from ingress.platform.errors import Refused


def require_psycopg() -> None:
    if not find_spec("psycopg"):
        raise Refused("[edge] needs psycopg: install duduclaw-ingress with its extra, [postgres]")


def forget(settings: Settings, user: str) -> int:
    """Erase a person's events at the edge, if there is one. Returns how many still had text.

    `user` is a LINE id or its # digest. Raises Refused if the erasure is not known to be durable.
    """
    if not settings.latest().config.edge.database:
        return 0
    require_psycopg()
    from ingress.edge import events
    from ingress.edge.database import Database

    async def erase() -> int:
        async with Database(settings) as database:
            return await events.forget(database, user)

    return asyncio.run(erase())
