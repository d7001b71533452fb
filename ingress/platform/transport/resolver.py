"""Looking up a host. The system's resolver cannot be interrupted, so it runs on another thread."""

import socket
import threading
import time
from concurrent.futures import Future, wait

from ingress.platform import clock
from ingress.platform.transport.calls import Call

_WAIT_SECONDS = 10
_CHECK_SECONDS = 0.1
# A server that closes every connection must not cost a lookup and a thread for every call.
_KEEP_SECONDS = 5

Addresses = list[tuple[str, int]]

_lookups: dict[tuple[str, int], tuple[Future[Addresses], float]] = {}
_lock = threading.Lock()


def resolve(host: str, port: int, call: Call) -> Addresses:
    lookup = _lookup(host, port)
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while not wait([lookup], call.wait_limit(_CHECK_SECONDS)).done:
        if time.monotonic() > give_up_at:
            raise socket.gaierror(socket.EAI_AGAIN, "the name server did not answer")
    return lookup.result()


def _lookup(host: str, port: int) -> Future[Addresses]:
    """Calls share a lookup that is under way, so a resolver that hangs holds only one thread for a host."""
    with _lock:
        if known := _lookups.get((host, port)):
            lookup, expires_at = known
            if not lookup.done() or (not lookup.exception() and clock.steady() < expires_at):
                return lookup
        lookup = Future()
        threading.Thread(target=_ask, args=(host, port, lookup), daemon=True).start()
        _lookups[host, port] = lookup, clock.steady() + _KEEP_SECONDS
        return lookup


def _ask(host: str, port: int, lookup: Future[Addresses]) -> None:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # Unlike the address in the tuple, this form keeps the interface of a link-local IPv6 address.
        numeric = [
            socket.getnameinfo(entry[4], socket.NI_NUMERICHOST | socket.NI_NUMERICSERV) for entry in found
        ]
        lookup.set_result([(address, int(service)) for address, service in numeric])
    except Exception as error:
        lookup.set_exception(error)
