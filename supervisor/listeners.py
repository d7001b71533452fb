"""The listening sockets. The supervisor holds them, so that a restarting child refuses no connection."""

import os
import resource
import socket

from ingress.config.service import Gateway
from ingress.platform import log
from ingress.platform.errors import Refused

_FIRST_PASSED = 3


class Listeners:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.public = _passed() or _listen(gateway.bind, gateway.port, "port")
        self.private = _listen(gateway.admin_bind, gateway.admin_port, "admin_port")
        self.proxy = _listen(*gateway.proxy_address, "proxy_port") if gateway.proxy_address else None
        if gateway.port not in (0, self.public.getsockname()[1]):
            log.warning(
                "settings_problem",
                cause=f"[gateway] port is {gateway.port}, but systemd listens at {address(self.public)}: "
                "change it with `systemctl edit duduclaw.socket`",
            )

    def compare(self, gateway: Gateway) -> None:
        if gateway != self._gateway:
            self._gateway = gateway
            log.warning("settings_problem", cause="[gateway] has changed, which needs a restart")


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def raise_open_file_limit() -> None:
    """Every connection and every running turn needs descriptors, so the usual limit of 1024 is too low."""
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 65536), ceiling))


def _listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise Refused(f"cannot listen on {host}:{port} ([gateway] {setting}): {cause}") from None


def _passed() -> socket.socket | None:
    """The public listener, if systemd holds it: see sd_listen_fds(3)."""
    # These are removed from the environment, because gunicorn would read them too.
    pid, count, _ = (os.environ.pop(f"LISTEN_{name}", "") for name in ("PID", "FDS", "FDNAMES"))
    if pid != str(os.getpid()) or count in ("", "0"):
        return None
    if count != "1":
        raise Refused(
            f"systemd passed {count} sockets, and one is wanted: in an override of duduclaw.socket, "
            "put an empty ListenStream= before the new one"
        )
    try:
        listener = socket.socket(fileno=_FIRST_PASSED)
        listening = listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    except OSError:
        listening = False
    if not listening or listener.family not in (socket.AF_INET, socket.AF_INET6):
        raise Refused("the socket that systemd passed is not a TCP listener: use ListenStream=ADDRESS:PORT")
    listener.set_inheritable(False)
    return listener
