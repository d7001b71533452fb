"""The service while a model is down, and when it comes back."""

import asyncio
import http.client
from contextlib import closing
from time import perf_counter

import orjson
import tomlkit

from ingress.line.signature import sign
from tests.bench import Broken, traffic
from tests.bench.fakes import OTHER_DESTINATION, OTHER_TOKEN
from tests.bench.measures.speed import p99
from tests.bench.service import INBOX

_PER_WEBHOOK = 100
_PER_SECOND = 100
_WAITING_CHATS = 40
_OTHER_SECRET = "fedcba9876543210fedcba9876543210"


async def neighbour(service, plan):
    """One account is answered while another's model gives 503 slowly: as its backlog arrives, and after."""
    # 50,000 at full size.
    count = plan.stored_events // 20
    async with service.running(prepare=lambda: _add_account(service)):
        service.fakes.model_down, delays = True, []
        backlog = asyncio.create_task(asyncio.to_thread(_post_backlog, service.port, count))
        while not backlog.done() or _held(service) < count:
            delays += await _steady(service, 1)
            if backlog.done():
                backlog.result()
            if len(delays) > 300 * _PER_SECOND:
                raise Broken(f"only {_held(service)} events were held")
        stuck = await _steady(service, max(3, plan.seconds))
    return {"p99_ms": p99(stuck), "while_arriving_p99_ms": p99(delays)}


async def recovery(service, plan):
    service.provider = "openai_compat"
    async with service.running():
        fakes = service.fakes
        fakes.model_down, fakes.turn_seconds = True, 0.01
        burst = await service.send(_WAITING_CHATS)
        await asyncio.sleep(5)
        if _held(service) != _WAITING_CHATS:
            raise Broken(f"only {_held(service)} events were held")
        fakes.model_down, back_at = False, perf_counter()
        await fakes.wait(burst.numbers)
    return {
        "first_answer_s": min(fakes.answered.values()) - back_at,
        "last_answer_s": max(fakes.answered.values()) - back_at,
    }


def _add_account(service):
    config = tomlkit.loads((path := service.folder / "config.toml").read_text())
    account = {
        "name": "other",
        "channel_token": OTHER_TOKEN,
        "channel_secret": _OTHER_SECRET,
        "agent_id": "other",
    }
    config["channels"]["line"] = {"accounts": [account]}
    path.write_text(tomlkit.dumps(config.unwrap()))
    (folder := service.folder / "agents" / "other").mkdir()
    runtime = {"provider": "openai_compat", "url": f"{service.fakes.url}/v1"}
    (folder / "agent.toml").write_text(tomlkit.dumps({"agent": {"name": "other"}, "runtime": runtime}))


def _post_backlog(port, count):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for first in range(10**9, 10**9 + count, _PER_WEBHOOK):
            events = [traffic.event(number) for number in range(first, first + _PER_WEBHOOK)]
            body = orjson.dumps({"destination": OTHER_DESTINATION, "events": events})
            connection.request("POST", "/webhook/line", body, {"X-Line-Signature": sign(_OTHER_SECRET, body)})
            with connection.getresponse() as response:
                response.read()
                if response.status != 200:
                    raise Broken(f"a webhook was answered with {response.status}")


async def _steady(service, seconds):
    """The delays of messages that are sent on a schedule, whether or not the earlier ones were answered."""
    sending = []
    for _ in range(round(seconds * 10)):
        sending.append(asyncio.create_task(service.exchange(_PER_SECOND // 10, cold=True)))
        await asyncio.sleep(0.1)
    return [
        delay for burst in await asyncio.gather(*sending) for delay in burst.delays_ms(service.fakes.answered)
    ]


def _held(service):
    return service.query(INBOX, "SELECT count(*) FROM ingress_events WHERE held_for IS NOT NULL")[0]
