"""A hold, a replay and a host of the edge, each with the power cut at every sync."""

import asyncio
import math
from contextlib import suppress
from functools import partial

import pytest

from ingress.delivery import edge_fence
from ingress.inbox import edge_links, events, holds, replays
from ingress.inbox.storage.connection import Unavailable
from ingress.operations import replay_feed
from supervisor.periodic.holds import LetGo
from tests.chaos.checker import Violation
from tests.chaos.ledger import Act, now
from tests.chaos.test_power_loss import Scenario, nothing, rehearsed, stop_syncing_commits
from tests.edge_in_memory import EdgeInMemory


class Held(Scenario):
    """The account is paused before the messages come, and resumed once they are all set aside."""

    control_breaks = "ran_while_held"

    def play(self, *arguments):
        self._paused = False
        self._turns_while_paused = None
        return super().play(*arguments)

    async def _is_busy(self, process):
        with suppress(Unavailable):
            if not self._paused:
                await process.writer.submit(lambda inbox: holds.place(inbox, "account", "default", "paused"))
                self._paused = True
            elif self.unacknowledged:
                return False
            elif not holds.get(process.inbox, "account", "default"):
                await LetGo()(process)
                return await super()._is_busy(process)
            elif not events.select(process.inbox, "WHERE head AND held_for IS NULL"):
                self._turns_while_paused = len(self.ledger.turns)
                await process.writer.submit(lambda inbox: holds.lift(inbox, "account", "default"))
        return True

    def _missing_rows(self, inbox):
        yield from super()._missing_rows(inbox)
        if self._turns_while_paused != 0:
            yield Violation("ran_while_held", "turns ran before the account was resumed")


class Replayed(Scenario):
    """Once the messages are answered, an Admin replays them all."""

    control_breaks = "replay"

    def play(self, *arguments):
        self._asked = False
        return super().play(*arguments)

    async def _is_busy(self, process):
        if not self._asked and ((busy := await super()._is_busy(process)) or self.unacknowledged):
            return busy
        with suppress(Unavailable):
            if not self._asked:
                for message in self.ledger.messages.values():
                    consents = self.ledger.acts[message.ingress_id]
                    consents.setdefault("replay", Act("rerun", now(), duplicate_risk=True))
                await process.writer.submit(self._ask)
                self._asked = True
            await process.writer.submit(partial(replay_feed.step, settings=self.settings, after_chat=""))
            return bool(replays.running(process.inbox)) or await super()._is_busy(process)
        return True

    def _ask(self, inbox):
        # An Admin whose request got no response looks before asking again.
        if not replays.latest(inbox, 1):
            scope = replays.Scope(0, inbox.now, None, None, None, asked_at=inbox.now)
            replays.add(inbox, replays.bounded(inbox, scope), "admin", "power loss")

    def _missing_rows(self, inbox):
        yield from super()._missing_rows(inbox)
        replayed = inbox.column("SELECT seq FROM ingress_resolutions WHERE action = 'replay' ORDER BY seq")
        if replayed != [event.seq for event in events.select(inbox, "WHERE status != 'merged' ORDER BY seq")]:
            yield Violation("replay", f"these events were replayed: {replayed}")
        ended = [(one.status, one.results.total()) for one in replays.latest(inbox, 2)]
        if ended != [("finished", len(replayed))]:
            yield Violation("replay", f"it ended as {ended}")


class ThroughTheEdge(Scenario):
    """The messages come from an edge, whose own database keeps its power."""

    control_breaks = "edge"

    def play(self, *arguments):
        self._edge = EdgeInMemory()
        return super().play(*arguments)

    def _start(self, process):
        with suppress(Unavailable):
            edge_links.prepare(process.inbox, True)
        self._host, self._one_pass = self._edge.start_host(process), asyncio.Lock()
        self._following = asyncio.create_task(self._follow())

    async def _follow(self):
        while True:
            await self.ask_permission(None, 0)
            await asyncio.sleep(0)

    async def ask_permission(self, _, seq):
        async with self._one_pass:
            return math.inf if await self._host._pass([seq]) else 0

    async def _post(self, _):
        credential = self.settings.latest().accounts.usable[0].credential
        for event in self.unacknowledged.pop(0):
            self._edge.accept(self.line.destination, event, credential)
            self.ledger.messages[event["message"]["text"]].acknowledged = True

    async def _is_busy(self, process):
        return not all(row.finished for row in self._edge.rows.values()) or await super()._is_busy(process)

    def _missing_rows(self, inbox):
        yield from super()._missing_rows(inbox)
        for row in self._edge.rows.values():
            if not row.finished:
                yield Violation("edge", f"{row.id} is still unfinished at the edge")
            elif not events.with_id(inbox, row.id):
                yield Violation("edge", f"the edge has erased {row.id}, and the inbox does not have it")


@pytest.fixture(params=[Held, Replayed, ThroughTheEdge])
def scenario(request, service, monkeypatch):
    playing = []

    def build(*arguments):
        playing.append(request.param(*arguments))
        return playing[0]

    monkeypatch.setattr(edge_links, "_enabled", set())
    monkeypatch.setattr(edge_fence, "_ask", lambda *arguments: playing[0].ask_permission(*arguments))
    with rehearsed(build, service, monkeypatch) as scenario:
        yield scenario


def test_a_power_cut_breaks_no_guarantee_unless_commits_are_not_synced(scenario, monkeypatch):
    # Each commit is cut off twice: so that it is lost, and so that it is kept without anybody being told.
    for number in scenario.syncs:
        assert scenario.play(number, nothing) == [], number
        assert scenario.play(number, lambda: True) == [], number

    stop_syncing_commits(monkeypatch)
    assert scenario.play() == []
    found = (violation for number in scenario.syncs for violation in scenario.play(number, nothing))
    assert any(violation.rule == scenario.control_breaks for violation in found)
