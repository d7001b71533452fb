"""The two listening sockets. The supervisor holds them, so that a restarting child refuses no connection."""

import os
import socket

from ingress.errors import Refused


def listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise Refused(f"cannot listen on {host}:{port} ([gateway] {setting}): {cause}") from None
