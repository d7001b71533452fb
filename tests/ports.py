"""A port that a test keeps for a server which is not listening yet, or not all the time."""

import socket


def hold_port():
    """Bound and never listening: connections are refused, and the port is still nobody else's."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held
