"""The `edge` process of a host. It sends all of the host's records to PostgreSQL, so they arrive in order.

Each pass renews the leases if that is due, uploads events that came directly, records what has changed, takes
new events, and then answers the processes that asked for permission to go on (see edge_fence.py).
"""

import asyncio
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from gateway.edge import transfers
from gateway.edge.expiry import keep_expiring
from ingress.config.accounts import Intake
from ingress.config.schema import Unreadable
from ingress.delivery import edge_fence
from ingress.edge import events as edge_events
from ingress.edge import leases, survey
from ingress.edge.database import Database, Unreachable
from ingress.inbox import edge_links
from ingress.inbox.storage.connection import Inbox
from ingress.operations import edge_status
from ingress.platform import clock, log
from ingress.platform.tasks import spawn, stop_event
from ingress.process import Process, ProcessContext

_BATCH = 500
# For one statement. With no limit, a long list of changes could outlast the statement's timeout on every try.
_MAX_CHANGES = 2000
# Changes that nobody waits for, such as a finished event or an operator's decision, are found this often.
_LOOK_SECONDS = 0.1
_RETRY_SECONDS = 0.5
_STOP_SECONDS = 3
# A restart of PostgreSQL, or its failover, is over within this time and needs no alert.
_ALERT_SECONDS = 30
_ALERT_AGAIN_SECONDS = 3600
# The host may begin a turn or a request only in this first part of a lease. The rest leaves time for the
# request to be sent before the lease ends.
_SAFE_SHARE = 2 / 3


class Host:
    def __init__(self, process: Process) -> None:
        self._process, self._inbox, self._writer = process, process.inbox, process.writer
        self._database = Database(process.settings)
        self._holder = leases.Holder(self._database)
        # This host's accounts, from credential to name.
        self._names: dict[str, str] = {}
        self._intake = Intake({})
        self._leases: dict[str, leases.Lease] = {}
        # The epochs of the leases that are held.
        self._epochs: dict[str, int] = {}
        self._serving = False
        self._connected_at: float | None = None
        self._renew_at = 0.0
        # The numbers of two changes: the latest that the edge has recorded, and the latest that has been
        # deleted from the inbox's list of changes.
        self._recorded = self._deleted = 0
        self._trouble = ""
        # When the present outage is next reported. None while there is no outage.
        self._alert_at: float | None = None
        self._awaiting_permission: list[tuple[int, asyncio.Future[float]]] = []
        self._wanted = asyncio.Event()
        self._stopping = False

    async def run(self) -> None:
        with edge_fence.socket_path(self._process.home) as path:
            Path(path).unlink(missing_ok=True)
            self._server = await asyncio.start_unix_server(
                self._handle_permission_request, path, backlog=4096
            )
        for task in (self._listen_to_edge(), self._watch_inbox(), self._listen_to_workers(), self._report()):
            spawn(task)
        self._wanted.set()
        last = False
        while not last:
            await self._wanted.wait()
            self._wanted.clear()
            last = self._stopping
            waiting, self._awaiting_permission = self._awaiting_permission, []
            valid_until = clock.steady() + leases.LEASE_SECONDS * _SAFE_SHARE
            try:
                permitted = await self._pass([seq for seq, _ in waiting])
            except Unreachable as error:
                permitted = set()
                await self._disconnect(error)
            else:
                self._alert_at = None
            for seq, result in waiting:
                result.set_result(valid_until if seq in permitted else 0)
            if self._connected_at is None:
                await asyncio.sleep(_RETRY_SECONDS)

    def stop(self) -> None:
        """The leases are left to expire, so that a quick restart does not hand the accounts to a standby."""
        self._stopping = True
        self._wanted.set()

    async def _pass(self, awaiting_permission: list[int]) -> set[int]:
        """Run one pass. Of the events that are waiting for permission, return those that may go on."""
        if clock.steady() >= self._renew_at:
            await self._renew()
        await self._upload()
        while (changes := transfers.changed_records(self._inbox, self._recorded, _MAX_CHANGES)).more:
            await self._exchange(changes, most=0)
        # This is read before the exchange, because the exchange does not record an event that is linked to
        # the edge later.
        recorded = {
            seq for seq in awaiting_permission if edge_links.credential_of(self._inbox, seq) in self._epochs
        }
        rows = await self._exchange(changes, most=_BATCH)
        # Under a new lease, serving begins only when the inbox has all the events that the last host left.
        begin_serving = not self._serving and len(rows) < _BATCH
        if rows or begin_serving or self._recorded - self._deleted > _BATCH:
            # While the inbox cannot be written, this waits and renews nothing, so a standby takes over.
            await self._writer.submit_with_retry(partial(self._commit, rows=rows, serve=begin_serving))
            self._deleted = self._recorded
            self._serving |= begin_serving
        if len(rows) == _BATCH:
            self._wanted.set()
        return recorded if self._serving else set()

    async def _exchange(self, changes: transfers.Changes, *, most: int) -> list[Any]:
        """Record the changes at the edge, and return at most that many events to take."""
        rows = await self._holder.exchange(self._epochs, changes.records, most) if self._epochs else []
        self._recorded = changes.up_to
        return rows

    def _commit(self, inbox: Inbox, rows: list[Any], serve: bool) -> None:
        edge_links.forget_changes(inbox, self._recorded)
        transfers.take(inbox, rows, self._names, self._intake)
        if serve:
            edge_links.serve(inbox, self._epochs)

    async def _renew(self) -> None:
        self._read_settings()
        known, now = edge_links.epochs(self._inbox), clock.steady()
        # After an outage of PostgreSQL every lease has expired. The host that was serving gets the first try.
        just_connected = self._connected_at is None or now - self._connected_at < 2 * leases.RENEW_SECONDS
        wanted = {key: known.get(key, 0) for key in self._names}
        found = await self._holder.lease(wanted, take_over=not just_connected)
        self._renew_at = now + leases.RENEW_SECONDS
        if self._connected_at is None:
            self._connected_at, self._trouble = clock.steady(), ""
            self._process.entry["edge_connected"] = True
            log.info("edge_connected")
        if found == self._leases:
            return
        await self._writer.submit_with_retry(partial(transfers.apply_leases, leases=found))
        for key, lease in found.items():
            if not (before := self._leases.get(key)) or before.held != lease.held:
                event = "edge_serving" if lease.held else "edge_standing_by"
                log.info(event, account=self._names[key], epoch=lease.epoch)
        self._leases, self._serving = found, False
        self._epochs = {key: lease.epoch for key, lease in found.items() if lease.held}

    def _read_settings(self) -> None:
        """An account whose settings cannot be read just now keeps its lease."""
        try:
            view = self._process.settings.settled()
            reading, self._intake = view.accounts.recent(), view.intake
            names = {account.credential: account.name for account in reading.usable}
            unsure = bool(reading.mistakes)
        except Unreadable:
            names, unsure = {}, True
        earlier = {key: self._names.get(key, "?") for key in edge_links.epochs(self._inbox)} if unsure else {}
        self._names = earlier | names

    async def _upload(self) -> None:
        """Give the edge the events that it may not have. The next exchange offers them like any others."""
        shared, local_only = transfers.to_upload(self._inbox, self._process.settings, self._leases, _BATCH)
        rows = [transfers.row_to_upload(self._inbox, event, key) for event, key in shared]
        finished: set[str] = set()
        if rows:
            # Ask which are finished first. The commit that follows then confirms that result too.
            finished = await edge_events.finished(self._database, [row["id"] for row in rows])
            await edge_events.accept(self._database, rows)
        given_away = [event for event, key in shared if event.id in finished or key not in self._epochs]
        if given_away or local_only:
            step = partial(transfers.settle_uploads, given_away=given_away, local_only=local_only)
            await self._writer.submit_with_retry(step)
            self._wanted.set()

    async def _disconnect(self, error: Unreachable) -> None:
        if self._trouble != str(error):
            log.failure("edge_disconnected", error)
        was_connected = self._connected_at is not None
        self._trouble, self._connected_at, self._renew_at = str(error), None, 0
        self._serving = self._process.entry["edge_connected"] = False
        if was_connected:
            await self._writer.submit_with_retry(edge_links.stop_serving)
        if self._alert_at is None:
            self._alert_at = clock.steady() + _ALERT_SECONDS
        elif clock.steady() >= self._alert_at:
            self._alert_at = clock.steady() + _ALERT_AGAIN_SECONDS
            await self._writer.submit_with_retry(transfers.report_outage)

    async def _handle_permission_request(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serve one request of edge_fence.permits."""
        with closing(writer), suppress(OSError, EOFError):
            (seq,) = edge_fence.REQUEST.unpack(await reader.readexactly(edge_fence.REQUEST.size))
            result: asyncio.Future[float] = asyncio.get_running_loop().create_future()
            self._awaiting_permission.append((seq, result))
            self._wanted.set()
            valid_until = await result
            if not writer.is_closing():
                writer.write(edge_fence.RESPONSE.pack(valid_until))

    async def _listen_to_edge(self) -> None:
        """Start a pass when the edge commits new events. If a notification is lost, a renewal finds them."""
        database = Database(self._process.settings)
        while True:
            try:
                # Repeating LISTEN tests whether a quiet connection still works.
                await database.run("LISTEN duduclaw_events")
                while credentials := await database.notifications(5 * leases.RENEW_SECONDS):
                    if not self._epochs.keys().isdisjoint(credentials):
                        self._wanted.set()
            except Unreachable:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _watch_inbox(self) -> None:
        while True:
            self._process.entry.heartbeat()
            if clock.steady() >= self._renew_at or edge_links.any_change(self._inbox, self._recorded):
                self._wanted.set()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _listen_to_workers(self) -> None:
        """Start a pass when a worker reports an event that came by the host's own webhook."""
        while True:
            self._process.entry["has_room"] = True
            await self._process.entry.wait_for_notification()
            self._wanted.set()

    async def _report(self) -> None:
        database = Database(self._process.settings)
        while True:
            await asyncio.sleep(leases.RENEW_SECONDS / 2)
            try:
                report = await survey.accounts(database, self._names, own_id=self._holder.id)
            except Unreachable as error:
                self._save_report({"problem": str(error)})
            else:
                self._save_report(report | {"problem": self._trouble or None})
            await asyncio.sleep(leases.RENEW_SECONDS / 2)

    def _save_report(self, report: dict[str, Any]) -> None:
        # A full disk is reported by the inbox.
        with suppress(OSError):
            edge_status.save(self._process.home, report)


async def follow_edge(context: ProcessContext) -> None:
    host, stopped = Host(Process(context, urgent=True)), stop_event()
    spawn(keep_expiring(context))
    running = asyncio.create_task(host.run())
    await asyncio.wait([running, spawn(stopped.wait())], return_when=asyncio.FIRST_COMPLETED)
    host.stop()
    # The last pass records what the workers finished as they drained.
    await asyncio.wait([running], timeout=_STOP_SECONDS)
    if running.done():
        running.result()
