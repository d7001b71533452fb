"""A hand-written queue: Falcon + a Valkey stream with `appendfsync always`.

It is the fastest durable design that we know. It has no dedup and no order in a chat, it saves no answer, and
an entry that is claimed again after a crash runs twice. Run as a module, it is the consumer.
"""

import asyncio

import orjson
import uvloop
from valkey.asyncio import Valkey

from tests.bench.peers import bot

_STREAM, _GROUP = "events", "bot"
_valkey = Valkey(host="127.0.0.1", port=bot.SETTINGS["valkey_port"])


class _Pipeline:
    """Sends together the commands that arrived during the last round trip, so that they share one sync."""

    def __init__(self):
        self._waiting, self._task = [], None

    def submit(self, *command):
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((command, done))
        self._task = self._task or asyncio.create_task(self._send())
        return done

    async def _send(self):
        while self._waiting:
            batch, self._waiting = self._waiting, []
            pipeline = _valkey.pipeline(transaction=False)
            for command, _ in batch:
                pipeline.execute_command(*command)
            await pipeline.execute()
            for _, done in batch:
                done.set_result(None)
        self._task = None


_pipeline = _Pipeline()


async def enqueue(event):
    await _pipeline.submit("XADD", _STREAM, "*", "event", orjson.dumps(event))


async def consume():
    await _valkey.xgroup_create(_STREAM, _GROUP, id="0", mkstream=True)
    batch, running, answered = bot.SETTINGS["batch"], set(), []

    async def answer(entry_id, fields):
        await bot.echo_on_loop(orjson.loads(fields[b"event"]))
        answered.append(entry_id)

    while True:
        # One round trip acknowledges the answered entries and claims the next ones.
        pipeline = _valkey.pipeline(transaction=False)
        if answered:
            pipeline.xack(_STREAM, _GROUP, *answered)
            answered.clear()
        pipeline.xreadgroup(_GROUP, "consumer", {_STREAM: ">"}, count=batch, block=100)
        for _, entries in (await pipeline.execute())[-1]:
            running.update(asyncio.create_task(answer(*entry)) for entry in entries)
        if len(running) > batch:
            await asyncio.wait(running)
        running = {task for task in running if not task.done()}


app = bot.webhook(enqueue)

if __name__ == "__main__":
    uvloop.run(consume())
