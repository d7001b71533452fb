"""DBOS on SQLite, with a queue partitioned by chat: the nearest in guarantees."""

import apsw
from dbos import DBOS, SetEnqueueOptions, SetWorkflowID

from tests.bench.peers import bot

# DBOS leaves the rollback journal on. WAL is faster, and as durable at the default synchronous=FULL.
_database = apsw.Connection("peer.db")
_database.pragma("journal_mode", "WAL")
_database.close()

DBOS(
    config={
        "name": "bench",
        "system_database_url": "sqlite:///peer.db",
        "sys_db_pool_size": bot.SETTINGS["pool"],
        "db_engine_kwargs": {"pool_pre_ping": False, "pool_timeout": 120},
        "log_level": "WARNING",
    }
)


# No step inside: it would cost one more commit for each event.
@DBOS.workflow()
def echo(event):
    bot.echo(event)


def enqueue(event):
    with (
        SetWorkflowID(event["webhookEventId"]),
        SetEnqueueOptions(queue_partition_key=event["source"]["userId"]),
    ):
        _queue.enqueue(echo, event)
    if bot.SETTINGS["wake"] and not bot.SETTINGS["paused"]:
        DBOS.wake_queue("events")


if bot.SETTINGS["paused"]:
    DBOS.listen_queues([])
DBOS.launch()
_queue = DBOS.register_queue(
    "events",
    partition_concurrency=1,
    worker_concurrency=bot.SETTINGS["slots"],
    polling_interval_sec=bot.SETTINGS["poll"],
)
app = bot.webhook(enqueue)
