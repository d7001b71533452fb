"""What waits at the edge, and who serves it."""

from collections.abc import Mapping
from typing import Any

from ingress.edge.database import Database

_ACCOUNTS = """
    WITH backlog AS (
        SELECT credential, count(*) AS unfinished, count(*) FILTER (WHERE NOT taken) AS waiting
        FROM duduclaw.events WHERE finished_at IS NULL GROUP BY credential
    ), live AS (SELECT * FROM duduclaw.hosts WHERE expires_at > now())
    SELECT credential, coalesce(unfinished, 0) AS unfinished, coalesce(waiting, 0) AS waiting,
        h.id AS host_id, h.name AS host,
        ARRAY(SELECT name FROM live WHERE credential = ANY (credentials) AND id <> l.host) AS standbys
    FROM backlog FULL JOIN unnest(%s::text[]) AS own (credential) USING (credential)
        LEFT JOIN duduclaw.leases l USING (credential) LEFT JOIN live h ON h.id = l.host
"""


async def accounts(database: Database, names: Mapping[str, str], *, own_id: str = "") -> dict[str, Any]:
    """`names` has this host's accounts by credential."""
    found = {one.credential: one for one in await database.run(_ACCOUNTS, [list(names)])}
    return {
        "accounts": [
            {
                "account": names[one.credential],
                "serving": one.host,
                "this_host": one.host_id == own_id,
                "standbys": one.standbys,
                "waiting": one.waiting,
                "unfinished": one.unfinished,
            }
            for one in (found[credential] for credential in names)
        ],
        # Of all accounts in the database, including those that this host does not have.
        "unserved": sum(one.unfinished for one in found.values() if not one.host),
    }


async def has_synchronous_replica(database: Database) -> bool:
    [(names,)] = await database.run("SELECT current_setting('synchronous_standby_names')")
    return bool(names)
