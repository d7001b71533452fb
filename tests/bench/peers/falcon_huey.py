"""Falcon + SqliteHuey with fsync=True: the simplest durable stack. No dedup, and no order in a chat."""

from huey import SqliteHuey

from tests.bench.peers import bot

huey = SqliteHuey(filename="peer.db", fsync=True, results=False, timeout=120)
app = bot.webhook(huey.task()(bot.echo))
