"""Erases, at the edge, what is too old to keep."""

import asyncio
from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.edge import events
from ingress.edge.database import Database, Unreachable
from ingress.process import ProcessContext

_EXPIRE_SECONDS = 60


async def keep_expiring(context: ProcessContext) -> None:
    """Edges and hosts all do this, so that old text is erased as long as any of them is running."""
    while True:
        with suppress(Unreachable, Unreadable):
            days = context.settings.latest().config.channel_ingress.retention_days
            async with Database(context.settings) as database:
                while await events.expire(database, days):
                    pass
        await asyncio.sleep(_EXPIRE_SECONDS)
