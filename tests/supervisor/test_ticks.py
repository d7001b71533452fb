"""Periodic tasks wake together."""

import asyncio

import uvloop

from supervisor.ticks import Ticks


def test_tasks_that_begin_to_wait_at_different_times_wake_at_the_same_tick():
    class Loop(asyncio.SelectorEventLoop):
        now = 0

        def time(self):
            return self.now

    async def reach(moment):
        for _ in range(2):
            for _ in range(5):
                await asyncio.sleep(0)
            asyncio.get_running_loop().now = moment

    async def main():
        ticks = Ticks()
        slow = asyncio.create_task(ticks.wait(1))
        await reach(0.9)
        quick = asyncio.create_task(ticks.wait(0.25))
        await reach(0.99)
        assert not slow.done() and not quick.done()
        await reach(1.001)
        assert slow.done() and quick.done()

    with asyncio.Runner(loop_factory=Loop) as runner:
        runner.run(main())


def test_each_wait_is_for_a_later_tick():
    async def main():
        ticks = Ticks()
        for _ in range(10):
            await ticks.wait(0.01)
        return ticks.now

    assert uvloop.run(main()) >= 99
