"""The measures that every system takes."""

import asyncio
import random
from statistics import median, quantiles

from tests.bench import Broken
from tests.bench.load import CONNECTIONS


def p99(values):
    return quantiles(values, n=100, method="inclusive")[-1]


async def accept(system, plan):
    """Webhooks acknowledged a second, with nothing being answered."""

    async def run(count):
        burst = await system.send(count)
        return burst.rate(burst.acknowledged), burst

    async with system.running(paused=True):
        figures = await _sustained(run, plan.seconds)
        system.check_stored()
    return figures


async def reply(system, plan):
    async with system.running():
        return await replies(system, plan)


async def replies(system, plan):
    """Events a second, from the first webhook of a burst to its last reply."""

    async def run(count):
        burst = await system.exchange(count)
        return burst.rate(system.fakes.answered), burst

    figures = await _sustained(run, plan.seconds)
    if system.fakes.pushed:
        raise Broken(f"{len(system.fakes.pushed)} events were answered by Push")
    return figures


async def idle(system, plan):
    """Webhook to reply, one message at a time. A peer that polls pays for its speed in `idle_cpu_percent`."""
    delays, gaps = [], random.Random(0)
    async with system.running():
        await system.exchange(CONNECTIONS)
        for _ in range(round(plan.seconds * 12)):
            # Uneven, so that no polling loop falls into step with the messages.
            await asyncio.sleep(gaps.uniform(0.03, 0.09))
            delays += (await system.exchange(1)).delays_ms(system.fakes.answered)
        cpu = await system.idle_cpu_percent(plan.seconds / 4)
    return {"median_ms": median(delays), "p99_ms": p99(delays), "idle_cpu_percent": cpu}


async def _sustained(run, seconds):
    """Short bursts warm the system up, and find the size of one that lasts about `seconds`."""
    rate = 0
    for share in (0, 0.1, 0.1, 1):
        rate, burst = await run(max(2 * CONNECTIONS, round(rate * seconds * share)))
    return {
        "per_second": rate,
        "ack_p99_ms": p99(burst.delays_ms(burst.acknowledged)),
        "events": len(burst.numbers),
    }
