"""`duduclaw run`: which processes make up the service, and the order in which they start and stop."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import uvloop

from gateway import server
from gateway.admin.app import private_app
from gateway.proxy.app import proxy_app
from gateway.public.app import public_app
from ingress.config.schema import Unreadable
from ingress.config.service import MAX_WORKERS, Config
from ingress.config.settings import Settings
from ingress.inbox import credentials, edge_links
from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup import marker
from ingress.operations.edge_access import require_psycopg
from ingress.platform import instance, log
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.log_output import make_stderr_nonblocking
from ingress.platform.registry import ProcessRegistry
from ingress.process import ProcessContext
from supervisor import container, memory, restore, stopping
from supervisor.child import Child
from supervisor.listeners import Listeners, address, raise_open_file_limit
from supervisor.notify import Notifier
from supervisor.scheduler import schedule
from supervisor.status_line import status_line
from supervisor.tree import Tree
from workers import snapshots
from workers.copying import send_copies
from workers.worker import FAREWELL_SECONDS, work

Role = Callable[[ProcessContext], object]


def run(home: Home) -> None:
    make_stderr_nonblocking()
    notifier, settings = Notifier(), Settings(home)
    # A wrong DUDUCLAW_HOME is refused before anything is made in it.
    if not marker.pending(home):
        container.prepare_home(home)
        settings.latest().salvaged_config  # noqa: B018
    instance.claim(home)
    restore.swap(settings)
    # A mistake in the file must not stop webhooks from being accepted. The workers wait until it is
    # corrected.
    config = settings.latest().salvaged_config
    container.add_first_admin(settings)
    listeners = Listeners(config.gateway)
    raise_open_file_limit()
    service = _Service(settings, config, listeners, notifier)
    while not service.tree.stop_requested:
        restore.swap(settings)
        service.start()
        service.serve()
        service.stop()
    stopping.finish_erasing(home)
    log.info("service_stopped")


class _Service:
    """The supervisor keeps running during a restore, and so keeps the listeners and the home's lock."""

    def __init__(self, settings: Settings, config: Config, listeners: Listeners, notifier: Notifier) -> None:
        self.tree = Tree(notifier.tick)
        self._settings, self._config = settings, config
        self._listeners, self._notifier = listeners, notifier

    def start(self) -> None:
        settings, tree, listeners = self._settings, self.tree, self._listeners
        # Read the files here, so that the children inherit them parsed and do not wait for them to settle.
        with suppress(Unreadable):
            self._config = settings.latest().salvaged_config
            listeners.compare(self._config.gateway)
            settings.roster()
            settings.access.latest()
        restore.prepare_inbox(settings.home, self._notifier.tick)
        with suppress(Unreadable), Inbox(settings.home) as inbox, inbox.transaction():
            credentials.record_first(inbox, settings.latest().accounts.usable)

        self._edge = _prepare_edge(settings)

        roles = _roles(listeners)
        registry = ProcessRegistry(list(roles))
        self._status = partial(status_line, settings, registry)
        entries = registry.all_entries
        tree.set_children(
            registry,
            [
                Child(entries[name], partial(roles[name], ProcessContext(settings, registry, entries[name])))
                for name in roles
            ],
        )
        tree.keep(_wanted(self._config, listeners) + self._edge)
        memory.prepare_to_fork()
        try:
            tree.wait_until_ready()
        except Refused:
            # The workers that did start may have begun turns.
            self._notifier.stopping()
            self.stop()
            raise
        if listeners.proxy:
            log.info("proxy_ready", address=address(listeners.proxy))
        log.info("service_ready", webhook=address(listeners.public), dashboard=address(listeners.private))
        self._notifier.ready(self._status)

    def serve(self) -> None:
        """Returns when the children have to stop."""
        tree, staged = self.tree, partial(marker.pending, self._settings.home)

        def needs_attention() -> bool:
            self._follow_copies()
            return tree.stop_requested or tree.reload_requested or staged()

        while True:
            tree.supervise_until(needs_attention)
            if tree.stop_requested:
                self._notifier.stopping()
                return
            tree.reload_requested = False
            if staged():
                self._notifier.reloading("Restoring a backup: running turns finish first")
                # An inbox that is about to be replaced must accept nothing more. Webhooks wait on the socket
                # meanwhile.
                receivers = [child for child in tree.children if child.name in ("webhook", "relay")]
                tree.stop(receivers, server.STOP_SECONDS + 2)
                return
            self._notifier.reloading("Reloading")
            self._reload()
            self._notifier.ready(self._status)

    def stop(self) -> None:
        children = self.tree.children
        with suppress(Unreadable):
            self._config = self._settings.latest().config
        drain_seconds = self._config.channel_ingress.drain_seconds
        log.info("service_stopping", drain_seconds=drain_seconds)
        # Webhooks, decisions and a forwarded bot's replies go on for as long as any turn does.
        workers = [child for child in children if child.name.startswith("worker")]
        self.tree.stop(workers, drain_seconds + FAREWELL_SECONDS + 2)
        self.tree.stop(children, server.STOP_SECONDS + 2)
        # If the inbox cannot be opened or written, that has been reported, and must not keep us from
        # stopping.
        with suppress(Refused), Inbox(self._settings.home) as inbox:
            snapshots.take_remaining(inbox, self._settings)

    def _follow_copies(self) -> None:
        """Copies are queued from the moment they are configured, so their process needs no reload either."""
        with suppress(Unreadable):
            others = {child.name for child in self.tree.children if child.wanted} - {"copies"}
            self.tree.keep(others | {"copies"} if self._settings.latest().intake.copies else others)

    def _reload(self) -> None:
        """Add and retire processes, while the rest go on. Every other setting is read again by itself."""
        try:
            config = self._settings.latest().config
        except Unreadable as error:
            log.warning("reload_refused", cause=str(error))
            return
        self._listeners.compare(config.gateway)
        if bool(config.edge.database) != bool(self._edge):
            log.warning("settings_problem", cause="[edge] has changed, which needs a restart")
        log.info(
            "service_reloading", new_processes=self.tree.keep(_wanted(config, self._listeners) + self._edge)
        )


def _prepare_edge(settings: Settings) -> list[str]:
    """The edge process's name, if the service starts with [edge]. A reload cannot turn the edge off."""
    with Inbox(settings.home) as inbox:
        try:
            enabled = bool(settings.latest().config.edge.database)
        except Unreadable:
            # The mistake may be in [edge] itself, which must not let a standby run unfenced.
            enabled = edge_links.was_enabled(inbox) or bool(settings.latest().salvaged_config.edge.database)
        if enabled:
            require_psycopg()
        edge_links.prepare(inbox, enabled)
    return ["edge"] if enabled else []


def _worker_names(count: int) -> list[str]:
    return [f"worker-{number + 1}" for number in range(count)]


def _wanted(config: Config, listeners: Listeners) -> list[str]:
    relay = ["relay"] if config.relay.enabled else []
    return [
        "webhook",
        "scheduler",
        "decision",
        "admin",
        *(["proxy"] if listeners.proxy else []),
        *relay,
        *(["copies"] if config.channels.line.copies else []),
        *_worker_names(config.channel_ingress.line_workers),
    ]


def _roles(listeners: Listeners) -> dict[str, Role]:
    """Every process that the service can have, whatever the current settings are."""
    worker = partial(_on_loop, partial(work, lane="ordinary"))
    return {
        "webhook": partial(server.serve, listeners.public, make_app=public_app),
        "scheduler": partial(_on_loop, schedule),
        "decision": partial(_on_loop, partial(work, lane="decision")),
        "admin": partial(server.serve, listeners.private, make_app=private_app),
        **({"proxy": partial(server.serve, listeners.proxy, make_app=proxy_app)} if listeners.proxy else {}),
        "relay": partial(_on_loop, _relay),
        "edge": partial(_on_loop, _follow_edge),
        "copies": partial(_on_loop, send_copies),
        **dict.fromkeys(_worker_names(MAX_WORKERS), worker),
    }


async def _relay(context: ProcessContext) -> None:
    # Imported here, so that only a service that uses the relay loads its libraries.
    from gateway.relay.client import relay

    await relay(context)


async def _follow_edge(context: ProcessContext) -> None:
    from gateway.edge.host import follow_edge

    await follow_edge(context)


def _on_loop(main: Callable[[ProcessContext], Coroutine[Any, Any, None]], context: ProcessContext) -> None:
    # uvloop.run is not used, because at the end it waits for tasks that must be abandoned.
    uvloop.new_event_loop().run_until_complete(main(context))
