"""Runs an ASGI application under gunicorn and uvicorn, on a socket that the supervisor holds."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from uvicorn_worker import UvicornWorker

from gateway import connection
from ingress.platform import log
from ingress.process import ProcessContext

STOP_SECONDS = 6
# Longer than Caddy's and nginx's idle timeouts, so that a proxy never writes to a connection as we close it.
_KEEPALIVE_SECONDS = 150
_WATCH_SECONDS = 0.25


def serve(
    listener: socket.socket, context: ProcessContext, make_app: Callable[[ProcessContext], Any]
) -> None:
    """`make_app` is called on the event loop of gunicorn's one worker. Never returns."""
    options = {
        "bind": f"fd://{os.dup(listener.fileno())}",
        "backlog": 4096,
        "worker_class": _Worker,
        "logger_class": _Logger,
        "keepalive": _KEEPALIVE_SECONDS,
        "graceful_timeout": STOP_SECONDS + 1,
        # Gunicorn's check for hangs is off. It writes to a file, which fails on a full disk, and the
        # supervisor has a check of its own.
        "timeout": 0,
        "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
        "control_socket_disable": True,
        "proc_name": f"duduclaw {context.entry.name}",
        "umask": 0o077,
    }

    def watch() -> None:
        asyncio.get_running_loop().call_later(_WATCH_SECONDS, watch)
        context.entry.heartbeat()
        connection.drop_overdue()

    def start() -> connection.Middleware:
        app = connection.Middleware(make_app(context))
        watch()
        return app

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return start

    Application().run()


class _Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS = {  # noqa: RUF012
        "factory": True,
        "loop": "uvloop",
        "http": connection.Connection,
        "ws": "none",
        "lifespan": "off",
        "proxy_headers": False,
        "server_header": False,
        "access_log": False,
        # Uvicorn warns of each malformed request, which would let anyone fill the log.
        "log_level": "error",
        "timeout_graceful_shutdown": STOP_SECONDS,
    }


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.setLevel(logging.WARNING)
        self.error_log.handlers = [log.Handler()]
