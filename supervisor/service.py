"""`duduclaw run`: which processes make up the service, and the order in which they start and stop."""

import gc
import resource
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import uvloop

from gateway import server
from gateway.admin import private_app
from gateway.webhook import public_app
from ingress import instance, log
from ingress.board import Board
from ingress.home import Home
from ingress.inbox.store import Inbox
from ingress.policy.config import Config
from ingress.policy.schema import Unreadable
from ingress.policy.settings import Settings
from ingress.process import Birthright
from supervisor.child import Child
from supervisor.listeners import listen
from supervisor.scheduler import schedule
from supervisor.tree import Tree
from workers.worker import FAREWELL_SECONDS, work

Role = Callable[[Birthright], object]


def run(home: Home) -> None:
    settings = Settings(home)
    config = settings.latest().config
    # Read once here, so that the children share the parsed files and know since when they have stood.
    with suppress(Unreadable):
        settings.roster()
        settings.access.latest()
    instance.claim(home)
    public = listen(config.gateway.bind, config.gateway.port, "port")
    private = listen(config.gateway.admin_bind, config.gateway.admin_port, "admin_port")
    # Migrated, or refused, before anything is forked; no connection crosses a fork.
    Inbox(home).close()
    # Each of up to 256 slots holds sockets and pipes.
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 65536), ceiling))

    roles = _roles(config, public, private)
    board = Board(list(roles))
    children = [
        Child(seat, partial(roles[name], Birthright(settings, board, seat)))
        for name, seat in board.seats.items()
    ]
    # The collector would otherwise write to every inherited object, and so copy every page.
    gc.freeze()
    tree = Tree(children)
    tree.tend_until(lambda: tree.stop_requested or all(child.seat.alive for child in children), pause=0.01)
    log.info("service_ready", webhook=_address(public), dashboard=_address(private))
    tree.tend_until(lambda: tree.stop_requested)

    with suppress(Unreadable):
        config = settings.latest().config
    log.info("service_stopping", drain_seconds=config.channel_ingress.drain_seconds)
    # Webhooks, decisions and a forwarded bot's replies go on for as long as any turn does.
    workers = [child for child in children if child.name.startswith("worker")]
    tree.stop(workers, config.channel_ingress.drain_seconds + FAREWELL_SECONDS + 2)
    tree.stop(children, server.STOP_SECONDS + 2)
    log.info("service_stopped")


def _roles(config: Config, public: socket.socket, private: socket.socket) -> dict[str, Role]:
    worker = partial(_on_loop, partial(work, lane="ordinary"))
    return {
        "webhook": partial(server.serve, public, make_app=public_app),
        "scheduler": partial(_on_loop, schedule),
        "decision": partial(_on_loop, partial(work, lane="decision")),
        "admin": partial(server.serve, private, make_app=private_app),
        **{f"worker-{number + 1}": worker for number in range(config.channel_ingress.line_workers)},
    }


def _on_loop(main: Callable[[Birthright], Coroutine[Any, Any, None]], given: Birthright) -> None:
    # Not uvloop.run, which at the end waits for tasks that we mean to leave behind.
    uvloop.new_event_loop().run_until_complete(main(given))


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
