"""The edge's database, and who serves this host's accounts."""

import asyncio
from collections.abc import Iterator

from cli.doctor.finding import CAUSE, Finding
from ingress.config.settings import Settings
from ingress.operations import edge_access, edge_status
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_FAULT = Finding("edge", "problem", CAUSE, OperatorText("Check PostgreSQL, and [edge] database."))
_ACCOUNT = Finding("edge", "ok", CAUSE)
_NOBODY = Finding(
    "edge",
    "warning",
    CAUSE,
    OperatorText("Start a host that has this account, or restart it if [edge] is new."),
)
_UNSERVED = Finding(
    "edge",
    "warning",
    edge_status.UNSERVED,
    OperatorText("Check that the edges and the hosts have the same channel secrets."),
)
_NO_REPLICA = Finding(
    "edge",
    "warning",
    OperatorText("PostgreSQL has no synchronous replica, so losing its machine loses messages."),
    OperatorText("Set synchronous_standby_names, unless your provider replicates its storage."),
)


def check(settings: Settings) -> Iterator[Finding]:
    if settings.latest().config.edge.database:
        try:
            edge_access.require_psycopg()
            yield from asyncio.run(_findings(settings))
        except Refused as error:
            yield _FAULT(cause=str(error))


async def _findings(settings: Settings) -> list[Finding]:
    from ingress.edge import events, survey
    from ingress.edge.database import Database

    names = {account.credential: account.name for account in settings.latest().accounts.usable}
    async with Database(settings) as database:
        # An empty batch shows whether a commit is confirmed.
        await events.accept(database, [])
        report = await survey.accounts(database, names)
        replicated = await survey.has_synchronous_replica(database)
    found = [
        (_ACCOUNT if one["serving"] else _NOBODY)(cause=edge_status.describe(settings.language(), one))
        for one in report["accounts"]
    ]
    if report["unserved"]:
        found.append(_UNSERVED(count=report["unserved"]))
    return found if replicated else [*found, _NO_REPLICA]
