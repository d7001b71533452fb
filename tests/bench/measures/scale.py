"""The service with a long past in its inbox."""

import asyncio
from time import perf_counter

from tests.bench import Broken, fill
from tests.bench.measures import speed
from tests.bench.service import INBOX

_BURST = 4000
_RETENTION_PATIENCE_SECONDS = 90


async def million(service, plan):
    """Webhook to reply on a full inbox, as a share of the same on an empty one."""
    empty = await speed.reply(service, plan)
    async with service.running(prepare=lambda: fill.busy(service, plan.stored_events)):
        full = await speed.replies(service, plan)
        [waiting] = service.query(INBOX, "SELECT count(*) FROM ingress_events WHERE status = 'ready'")
        if waiting != fill.waiting_among(plan.stored_events):
            raise Broken(f"{waiting} events were left waiting behind the blocked chat")
    rates = {"full_per_second": full["per_second"], "empty_per_second": empty["per_second"]}
    return {"share_of_empty": full["per_second"] / empty["per_second"], **rates}


async def maintenance(service, plan):
    """Acknowledgements at full load, workers busy. Only those count that overlap retention and an export."""

    def oldest():
        return service.query(INBOX, "SELECT min(seq) FROM ingress_events")[0]

    expired, delays = plan.stored_events // 5, []
    async with service.running(prepare=lambda: fill.expired(service, expired)):
        deadline = perf_counter() + _RETENTION_PATIENCE_SECONDS
        while oldest() == 1 and perf_counter() < deadline:
            await asyncio.sleep(0.05)
        first, exports, end = oldest(), 0, perf_counter() + plan.seconds
        while perf_counter() < end:
            exports += 1
            archive = service.scratch / "export.tar.gz"
            export = asyncio.create_task(asyncio.to_thread(service.command, "export", "--out", archive))
            while not export.done():
                before = oldest()
                burst = await service.send(_BURST)
                if oldest() != before:
                    delays += burst.delays_ms(burst.acknowledged)
            await export
            archive.unlink()
        if not delays:
            raise Broken("retention deleted nothing during the load")
        deleted = oldest() - first
        service.check_stored()
    figures = {"ack_p99_ms": speed.p99(delays), "ack_max_ms": max(delays)}
    return figures | {"acks": len(delays), "deleted": deleted, "exports": exports}
