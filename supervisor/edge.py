"""`duduclaw edge`: the webhook alone, under the same supervision as the service. It writes no file."""

import asyncio
from functools import partial

from gateway import server
from gateway.edge.app import private_app, public_app
from ingress.config.settings import Settings
from ingress.edge import events
from ingress.edge.database import Database, Unfit, Unreachable
from ingress.platform import log
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.log_output import make_stderr_nonblocking
from ingress.platform.registry import ProcessRegistry
from ingress.process import ProcessContext
from supervisor import memory
from supervisor.child import Child
from supervisor.listeners import Listeners, address, raise_open_file_limit
from supervisor.notify import Notifier
from supervisor.tree import Tree


def run(home: Home) -> None:
    make_stderr_nonblocking()
    notifier, settings = Notifier(), Settings(home, secrets_only=True)
    view = settings.latest()
    listeners = Listeners(view.config.gateway)
    if not view.accounts.usable:
        raise view.accounts.trouble or Refused("config.toml has no channel secret")
    asyncio.run(_check_database(settings))
    raise_open_file_limit()

    roles = {
        "webhook": partial(server.serve, listeners.public, make_app=public_app),
        "metrics": partial(server.serve, listeners.private, make_app=private_app),
    }
    tree, registry = Tree(notifier.tick), ProcessRegistry(list(roles))
    contexts = {name: ProcessContext(settings, registry, registry.entries[name]) for name in roles}
    tree.set_children(
        registry, [Child(contexts[name].entry, partial(role, contexts[name])) for name, role in roles.items()]
    )
    tree.keep(roles)
    memory.prepare_to_fork()
    try:
        tree.wait_until_ready()
        log.info("edge_ready", webhook=address(listeners.public), metrics=address(listeners.private))
        webhook = registry.entries["webhook"]
        notifier.ready(lambda: "Accepting" if webhook["edge_connected"] else "PostgreSQL is unreachable")
        tree.supervise_until(lambda: tree.stop_requested)
    finally:
        notifier.stopping()
        tree.stop(tree.children, server.STOP_SECONDS + 2)
    log.info("edge_stopped")


async def _check_database(settings: Settings) -> None:
    """A database that is only down does not keep the edge from starting: it answers 503 meanwhile."""
    try:
        async with Database(settings) as database:
            await events.accept(database, [])
    except Unfit:
        raise
    except Unreachable as error:
        log.failure("edge_database_unavailable", error)
