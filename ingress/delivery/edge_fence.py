"""With [edge], nothing starts and nothing is sent until PostgreSQL has recorded it under this host's lease.

The host's edge process does the recording. Any other process asks it over a Unix socket: it sends an event's
seq, and gets back the time until which the lease is sure to last, or 0.
"""

import asyncio
import struct
from contextlib import AbstractContextManager, closing

from ingress.inbox import edge_links, events
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock
from ingress.platform.home import Home
from ingress.platform.unix_sockets import short_address

REQUEST, RESPONSE = struct.Struct("q"), struct.Struct("d")
_WAIT_SECONDS = 12


async def permits(inbox: Inbox, event: Event, *, fenced: bool = True) -> bool:
    """Whether the edge lets this host go on with the event. Call it after the commit, just before acting.

    With `fenced`, this raises Stale if the event has been taken from the caller meanwhile.
    """
    if not edge_links.is_enabled(inbox.home):
        return True
    valid_until = await _ask(inbox.home, event.seq)
    if fenced:
        events.require_current(inbox, event)
    # This process may have been frozen since the answer was written.
    return clock.steady() < valid_until


def socket_path(home: Home) -> AbstractContextManager[str]:
    return short_address(home.run / "edge.sock")


async def _ask(home: Home, seq: int) -> float:
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            with socket_path(home) as path:
                reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                writer.write(REQUEST.pack(seq))
                return float(RESPONSE.unpack(await reader.readexactly(RESPONSE.size))[0])
    except (OSError, EOFError):
        return 0
