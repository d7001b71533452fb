"""What a replay and a copy cost the live traffic."""

import asyncio
from time import perf_counter

import requests

from tests.bench import Broken
from tests.bench.measures import speed
from tests.bench.service import INBOX

_EMAIL, _PASSWORD = "admin@example.com", "a benchmark's own long password"
_BURST = 5000
_LIVE_GAP_SECONDS = 0.02


async def replay(service, plan):
    """Live webhook-to-bot times while a tenth of the full inbox's size is replayed: 100,000 events."""
    count = plan.stored_events // 10
    service.provider, service.settings = "webhook", service.settings | {"keep_payload_days": 1}

    def add_admin():
        service.command("user", "add", _EMAIL, "--password-stdin", stdin=_PASSWORD)

    async with service.running(prepare=add_admin):
        fakes, delays, sizes = service.fakes, [], []
        fakes.turn_seconds = 0
        while service.count < count:
            await service.exchange(min(_BURST, count - service.count))
        # The bot has had the last events a moment before they are recorded as completed.
        unfinished = "SELECT count(*) FROM ingress_events WHERE status != 'completed'"
        while service.query(INBOX, unfinished) != [0]:
            await asyncio.sleep(0.05)
        await asyncio.to_thread(_start_replay, service)
        began_at = progressed_at = perf_counter()
        while (seen := len(fakes.replayed)) < count:
            for _ in range(10):
                delays += (await service.exchange(1)).delays_ms(fakes.answered)
                await asyncio.sleep(_LIVE_GAP_SECONDS)
            sizes.append(await asyncio.to_thread(service.pss_mb))
            if len(fakes.replayed) > seen:
                progressed_at = perf_counter()
            elif perf_counter() - progressed_at > fakes.patience:
                raise Broken(f"the replay stopped after {seen} of {count} events")
        seconds = perf_counter() - began_at
    if sorted(fakes.replayed) != list(range(count)):
        raise Broken("the replay did not send each of its events once")
    return {
        "live_p99_ms": speed.p99(delays),
        # The first half is for the caches to fill.
        "growth_percent": (sizes[-1] / sizes[len(sizes) // 2] - 1) * 100,
        "replayed_per_second": count / seconds,
        "replayed": count,
    }


async def copy(service, plan):
    """Webhook to reply with one copy, as a share of the same with none."""
    service.has_copy = False
    alone = await speed.reply(service, plan)
    service.has_copy = True
    async with service.running():
        copied = await speed.replies(service, plan)
        fakes, ended_at = service.fakes, perf_counter()
        while len(fakes.copied) < service.count:
            if perf_counter() - ended_at > fakes.patience:
                raise Broken(f"{service.count - len(fakes.copied)} events were never copied")
            await asyncio.sleep(0.01)
        lag = perf_counter() - ended_at
    return {
        "share_of_none": copied["per_second"] / alone["per_second"],
        # A copy that falls behind would look cheap, so this adds the time that it needed afterwards.
        "share_with_lag": copied["events"]
        / (copied["events"] / copied["per_second"] + lag)
        / alone["per_second"],
        "per_second": copied["per_second"],
        "none_per_second": alone["per_second"],
    }


def _start_replay(service):
    url = f"http://127.0.0.1:{service.admin_port}/api"
    params = {"since": "1d", "note": "benchmark", "confirm_duplicate_risk": True}
    with requests.Session() as session:
        session.trust_env = False
        token = session.post(f"{url}/login", json={"email": _EMAIL, "password": _PASSWORD}).json()[
            "access_token"
        ]
        call = {"method": "channel_ingress.replay", "params": params}
        answer = session.post(f"{url}/rpc", json=call, headers={"Authorization": f"Bearer {token}"})
    if not answer.json()["ok"]:
        raise Broken(f"the replay was refused: {answer.text}")
