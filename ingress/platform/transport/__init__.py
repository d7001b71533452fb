"""Outgoing HTTP, with the one distinction that durability needs: was anything sent?"""

from ingress.platform.transport.calls import OnCancel
from ingress.platform.transport.client import chunks, has_known_end, read, send
from ingress.platform.transport.environment import proxy_for, tls_context
from ingress.platform.transport.errors import Interrupted, Malformed, NotSent

__all__ = [
    "Interrupted",
    "Malformed",
    "NotSent",
    "OnCancel",
    "chunks",
    "has_known_end",
    "proxy_for",
    "read",
    "send",
    "tls_context",
]
