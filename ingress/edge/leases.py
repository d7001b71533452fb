"""A host's calls to the edge's database: holding leases, and exchanging records for events under them."""

import secrets
import socket
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import orjson

from ingress.edge.database import Database

# A standby takes over this long after the serving host's last call.
LEASE_SECONDS = 15.0
RENEW_SECONDS = 2.0


class Lease(NamedTuple):
    held: bool
    epoch: int
    previous_epoch: int


class Holder:
    """One process that may hold leases."""

    def __init__(self, database: Database) -> None:
        self.id = secrets.token_hex(4)
        self._database = database
        self._calls = count(1)

    async def lease(self, known: Mapping[str, int], *, take_over: bool) -> dict[str, Lease]:
        """`known` has each wanted credential, and the epoch in which this inbox last served it."""
        found = await self._database.run(
            "SELECT * FROM duduclaw.lease(%s, %s, %s, %s, %s::jsonb, %s)",
            (self.id, socket.gethostname(), next(self._calls), LEASE_SECONDS, _json(known), take_over),
        )
        return {credential: Lease(*rest) for credential, *rest in found}

    async def exchange(
        self, epochs: Mapping[str, int], records: Sequence[Mapping[str, Any]], most: int
    ) -> list[Any]:
        """Store the records, and return rows of duduclaw.events to take. Raises LeaseLost."""
        return await self._database.run(
            "SELECT * FROM duduclaw.exchange(%s, %s, %s, %s::jsonb, %s::json, %s::integer)",
            (self.id, next(self._calls), LEASE_SECONDS, _json(epochs), _json(records), most),
        )


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
