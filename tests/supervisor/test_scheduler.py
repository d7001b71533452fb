"""What the scheduler makes of a periodic task that raises."""

import asyncio

import pytest

from ingress.config.settings import Settings
from ingress.platform.registry import ProcessRegistry
from ingress.process import Process, ProcessContext
from supervisor import scheduler
from supervisor.ticks import Ticks


@pytest.mark.parametrize("inbox_is_lost", [False, True])
def test_losing_the_inbox_under_a_task_is_not_reported_as_that_tasks_fault(service, capfd, inbox_is_lost):
    async def run_once():
        registry, ran = ProcessRegistry(["scheduler"]), asyncio.Event()
        process = Process(ProcessContext(Settings(service.home), registry, registry.entries["scheduler"]))

        async def task(_):
            ran.set()
            if inbox_is_lost:
                service.home.inbox.unlink()
            raise FileNotFoundError

        with process.inbox:
            repeating = asyncio.create_task(scheduler._repeat(process, Ticks(), 60, task))
            await ran.wait()
            repeating.cancel()

    asyncio.run(run_once())
    assert ("periodic_task_failed" in capfd.readouterr().err) != inbox_is_lost
