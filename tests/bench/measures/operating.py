"""The service in ordinary use: a crowd waiting on a slow model, and what it costs to leave running."""

import asyncio
from statistics import median
from time import perf_counter

from tests.bench import Broken
from tests.bench.load import CONNECTIONS
from tests.bench.measures.speed import p99, replies

_SOAK_PER_SECOND = 20
_CROWD_CONNECTIONS = 1000
# Longer than an idle thread or connection is kept.
_SETTLE_SECONDS = 40
# Each of the eight workers opens the conversations' database, its WAL and a lock at its first turn.
KEPT_DESCRIPTORS = 8 * 4


async def crowd(service, plan):
    """Everyone writes at once. The service itself falls back on Push when a reply token has run out."""
    async with service.running():
        fakes, sizes = service.fakes, []
        await asyncio.sleep(1)
        idle = service.threads_and_descriptors()
        answering = asyncio.create_task(
            service.exchange(plan.crowd, connections=_CROWD_CONNECTIONS, cold=True)
        )
        while not answering.done():
            sizes.append(await asyncio.to_thread(service.pss_mb))
            await asyncio.wait([answering], timeout=1)
        burst = await answering
        threads, descriptors = await _left_over(service, idle)
    if fakes.turns != service.count:
        raise Broken(f"{service.count} events made {fakes.turns} turns")
    last = max(burst.delays_ms(fakes.answered)) / 1000
    if last > 60 and not fakes.pushed:
        raise Broken("it replied with a token that LINE would have refused as expired")
    return {
        "pushed": len(fakes.pushed),
        "peak_pss_mb": max(sizes),
        "last_answer_s": last,
        "ack_p99_ms": p99(burst.delays_ms(burst.acknowledged)),
        "threads_left": threads,
        "descriptors_left": descriptors,
    }


async def _left_over(service, idle):
    """How many more threads and descriptors than `idle` the service keeps once it has had time to settle."""
    give_up_at = perf_counter() + _SETTLE_SECONDS
    while True:
        extra = [now - before for now, before in zip(service.threads_and_descriptors(), idle, strict=True)]
        if (extra[0] <= 0 and extra[1] <= KEPT_DESCRIPTORS) or perf_counter() > give_up_at:
            return extra
        await asyncio.sleep(0.5)


async def remote(provider, service, plan):
    """How far one host goes when the turns, of a tenth of a second each, run elsewhere."""
    service.provider, service.settings = provider, {"line_workers": 8, "line_worker_slots": 64}
    async with service.running():
        service.fakes.turn_seconds = 0.1
        return await replies(service, plan)


async def footprint(service, plan):
    """Idle once started, and again after some work, since a worker that has run a turn is larger."""
    async with service.running():
        await asyncio.sleep(2)
        started_mb = service.pss_mb()
        await service.exchange(4 * CONNECTIONS)
        await asyncio.sleep(2)
        # Long enough to take in the scheduler's periodic tasks.
        cpu = await service.idle_cpu_percent(max(10, plan.seconds * 6))
        sizes = {"pss_mb": started_mb, "after_work_pss_mb": service.pss_mb()}
        return sizes | {"cpu_percent": cpu, "processes": len(service.tree())}


async def soak(service, plan):
    """Under steady traffic: the last quarter against the third. The first half is for caches to fill."""
    sizes = []
    async with service.running():
        await service.exchange(4 * CONNECTIONS)
        started = {process.pid for process in service.tree()}
        for _ in range(round(plan.soak_minutes * 60)):
            second = perf_counter()
            await service.exchange(_SOAK_PER_SECOND, connections=4)
            sizes.append(service.pss_mb())
            await asyncio.sleep(second + 1 - perf_counter())
        if not started <= {process.pid for process in service.tree()}:
            raise Broken("a process was replaced, which would hide its growth")
    quarter = len(sizes) // 4
    before, after = median(sizes[-2 * quarter : -quarter]), median(sizes[-quarter:])
    return {"growth_percent": (after / before - 1) * 100, "first_pss_mb": sizes[0], "last_pss_mb": sizes[-1]}
