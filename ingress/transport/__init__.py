"""Outgoing HTTP, with the one distinction that durability needs: was anything sent?"""

from ingress.transport.calls import OnCancel
from ingress.transport.client import chunks, has_known_end, read, send
from ingress.transport.environment import proxy_for, tls_context
from ingress.transport.errors import Interrupted, Malformed, NotSent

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
