"""A host that has many changes to report, as after an operator has closed a backlog while it was stopped."""

import asyncio

from gateway.edge import host as edge_host
from ingress.config.settings import Settings
from ingress.inbox import edge_links, events, transitions
from ingress.inbox.lifecycle import Reason
from ingress.platform.registry import ProcessRegistry
from ingress.process import Process, ProcessContext
from tests.edge_in_memory import EdgeInMemory


def test_they_go_in_several_statements_and_all_before_any_permission(service, monkeypatch):
    """One statement for all of them could outlast its time limit on every try."""
    monkeypatch.setattr(edge_host, "_MAX_CHANGES", 10)
    edge, line, settings = EdgeInMemory(), service.line, Settings(service.home)
    for _ in range(35):
        edge.accept(
            line.destination, line.text(line.user(), "hi"), settings.latest().accounts.usable[0].credential
        )

    async def close_all_but_one():
        registry = ProcessRegistry(["edge"])
        process = Process(ProcessContext(settings, registry, registry.entries["edge"]))
        with process.inbox as inbox:
            edge_links.prepare(inbox, True)
            try:
                host = edge.start_host(process)
                await host._pass([])
                *closed, last = events.select(inbox, "ORDER BY seq")
                with inbox.transaction():
                    for event in closed:
                        transitions.complete(inbox, event, Reason.NOTHING_TO_ANSWER)
                assert await host._pass([last.seq]) == {last.seq}
            finally:
                edge_links.prepare(inbox, False)

    asyncio.run(close_all_but_one())
    assert [row.finished for row in edge.rows.values()] == [True] * 34 + [False]
    assert max(edge.exchanged) <= 10
