"""A connection to the edge's database. A write that returns is durable, on the synchronous replica too."""

import asyncio
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, LiteralString, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import Diagnostic
from psycopg.rows import namedtuple_row

from ingress.config.settings import Settings
from ingress.platform.errors import Refused

MIGRATIONS = [
    file.read_bytes()
    for file in sorted(Path(__file__).with_name("schema").glob("*.sql"), key=lambda file: int(file.stem))
]
TIMEOUT_SECONDS = 5

# The URL may override these.
_DEFAULTS = {
    "application_name": "duduclaw",
    # For each address in the URL.
    "connect_timeout": "3",
    # Of several servers in the URL, this chooses the primary.
    "target_session_attrs": "read-write",
}
# These make the server drop a client that is gone, and report a commit that was not replicated.
_SESSION = f"""
    SET statement_timeout = '{TIMEOUT_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{TIMEOUT_SECONDS}s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5;
    SET client_min_messages = warning; SET jit = off; SET default_transaction_isolation = 'read committed'
""".encode()
_MIGRATION_LOCK = int.from_bytes(b"duduclaw")


class Unreachable(Refused):
    """The statement may or may not have been committed. Nothing may be done that depends on it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"[edge] database: {cause}", "edge_unreachable")


class Unfit(Unreachable):
    """Waiting will not help: a person has to change the server or the settings."""


class LeaseLost(Unreachable):
    pass


class Database:
    """For one task at a time. It connects when it is first used, and again after any failure."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._url = ""
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._warned = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            await connection.close()

    async def run(self, query: LiteralString, values: Sequence[object] = ()) -> list[Any]:
        """One statement, in a transaction of its own. Returns named tuples. Raises Unreachable."""
        try:
            connection = self._connection or await self._connect()
            with _time_limit(connection):
                cursor = await connection.execute(query, values, binary=True)
            if self._warned:
                # When the wait for the replica is cancelled, PostgreSQL reports success with only a warning.
                raise Unreachable("the synchronous replica did not confirm a commit")
            return await cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            await self.close()
            raise _explain(error) from None
        except Unreachable:
            await self.close()
            raise

    async def notifications(self, seconds: float) -> list[str]:
        """After LISTEN, wait that long at most for notifications. Returns their payloads."""
        assert self._connection
        try:
            return [one.payload async for one in self._connection.notifies(timeout=seconds, stop_after=1)]
        except psycopg.Error as error:
            await self.close()
            raise _explain(error) from None

    def read_url(self) -> None:
        """While the settings cannot be read, the last address that they gave is used."""
        try:
            self._url = (
                self._settings.secret(self._settings.latest().salvaged_config.edge.database) or self._url
            )
        except Refused as error:
            if not self._url:
                raise Unfit(str(error)) from None
        if not self._url:
            raise Unfit("it is not set in config.toml")

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        self.read_url()
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._url) | {"client_encoding": "utf8"}
        except psycopg.ProgrammingError:
            # The error quotes the URL, which may hold a password.
            raise Unfit("it is not a PostgreSQL URL, such as postgresql://USER@HOST/DATABASE") from None
        connection = self._connection = await psycopg.AsyncConnection.connect(
            autocommit=True, row_factory=namedtuple_row, **options
        )
        with _time_limit(connection):
            await connection.execute(_SESSION)
            self._warned = False
            connection.add_notice_handler(self._on_notice)
            if await _value(connection, "SHOW fsync") != "on":
                raise _fsync_off()
            await _migrate(connection)
        return connection

    def _on_notice(self, notice: Diagnostic) -> None:
        self._warned |= notice.severity_nonlocalized == "WARNING"


@contextmanager
def _time_limit(connection: psycopg.AsyncConnection[Any]) -> Iterator[None]:
    """Break the connection when the time is up. Cancelling the statement would need the server's help."""

    expired = False

    def disconnect() -> None:
        nonlocal expired
        expired = True
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as own:
            own.shutdown(socket.SHUT_RDWR)

    timer = asyncio.get_running_loop().call_later(TIMEOUT_SECONDS, disconnect)
    try:
        yield
    except psycopg.Error:
        if expired:
            raise Unreachable("PostgreSQL did not answer in time") from None
        raise
    finally:
        timer.cancel()


async def _value(connection: psycopg.AsyncConnection[Any], query: LiteralString) -> Any:
    return (await (await connection.execute(query)).fetchall())[0][0]


async def _version(connection: psycopg.AsyncConnection[Any]) -> int:
    query = "SELECT count(*) FROM pg_tables WHERE schemaname = 'duduclaw' AND tablename = 'version'"
    if not await _value(connection, query):
        return 0
    version: int = await _value(connection, "SELECT number FROM duduclaw.version")
    if version > len(MIGRATIONS):
        raise Unfit("its tables were made by a newer release: upgrade this one")
    return version


async def _migrate(connection: psycopg.AsyncConnection[Any]) -> None:
    if await _version(connection) == len(MIGRATIONS):
        return
    async with connection.transaction():
        # Several edges and hosts may start at the same moment.
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
        if not (version := await _version(connection)):
            await connection.execute(
                "CREATE SCHEMA IF NOT EXISTS duduclaw; CREATE TABLE duduclaw.version AS SELECT 0 AS number"
            )
        for migration in MIGRATIONS[version:]:
            await connection.execute(migration)
        await connection.execute("UPDATE duduclaw.version SET number = %s", (len(MIGRATIONS),))


def _fsync_off() -> Unfit:
    return Unfit(
        "PostgreSQL has fsync = off, so a commit would not be durable: turn it on in postgresql.conf"
    )


def _explain(error: psycopg.Error) -> Unreachable:
    """The server's own words about a statement may quote its values, so only their kind is passed on."""
    if error.sqlstate == "DD001":
        return _fsync_off()
    if error.sqlstate == "DD002":
        return LeaseLost("a lease has passed to another host")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return Unfit("permission denied: its user must own the database")
    if error.sqlstate:
        return Unreachable(f"PostgreSQL reported {type(error).__name__} ({error.sqlstate})")
    return Unreachable(str(error).partition("\n")[0][:200])
