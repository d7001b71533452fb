"""Falcon + PgQueuer on asyncpg, with dedup while a job is queued, and no order in a chat.

Run as a module, it is the consumer.
"""

import asyncio
import functools

import asyncpg
import orjson
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from tests.bench.peers import bot


@functools.cache
def _pool():
    size = bot.SETTINGS["pool"]
    return asyncio.ensure_future(asyncpg.create_pool(bot.SETTINGS["database"], min_size=size, max_size=size))


@functools.cache
def _queries(pool):
    return Queries(AsyncpgPoolDriver(pool))


async def enqueue(event):
    queries = _queries(await _pool())
    await queries.enqueue("echo", orjson.dumps(event), dedupe_key=event["webhookEventId"], on_conflict="skip")


async def consume():
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(bot.SETTINGS["database"]))))

    @manager.entrypoint("echo")
    async def echo(job):
        await bot.echo_on_loop(orjson.loads(job.payload))

    await manager.run(batch_size=bot.SETTINGS["batch"])


app = bot.webhook(enqueue)

if __name__ == "__main__":
    uvloop.run(consume())
