"""What a webhook costs with 500 accounts. Work is counted, not timed."""

import asyncio
import os
import threading
from collections import Counter
from types import SimpleNamespace

import orjson
import pytest

from gateway.public.acceptance import Acceptance
from ingress.config.settings import Settings
from ingress.line import signature
from ingress.line.signature import sign

ACCOUNTS = 500
WRONG = sign("no account's secret", b"")


def body(number, size=0, event="e"):
    events = [{"webhookEventId": event, "padding": "x" * size}]
    return orjson.dumps({"destination": f"U{number:032x}", "events": events})


@pytest.fixture(params=["inline", "files"])
def gateway(service, request, monkeypatch):
    """Acceptance with real settings. `work` counts signatures, on and off the loop, and looks at files."""
    accounts = []
    for number in range(ACCOUNTS):
        secret = f"secret-{number}"
        if request.param == "files":
            service.write(f"secrets/{number}", secret)
            secret = f"secret://file/secrets/{number}"
        accounts.append({"name": f"a{number}", "channel_token": f"t{number}", "channel_secret": secret})
    service.configure(channels={"line": {"accounts": accounts}})
    work, stored, stat = Counter(), [], os.stat

    def counted_sign(secret, data):
        work["on loop" if threading.current_thread() is threading.main_thread() else "off loop"] += 1
        return sign(secret, data)

    def counted_stat(path, **options):
        work["files"] += "/secrets/" in str(path)
        return stat(path, **options)

    async def submit(step):
        return step(None)

    monkeypatch.setattr(signature, "sign", counted_sign)
    monkeypatch.setattr(os, "stat", counted_stat)
    monkeypatch.setattr("ingress.inbox.intake.accept", lambda _, envelope: stored.append(envelope) or 1)
    settings = Settings(service.home)
    acceptance = Acceptance.into_inbox(
        SimpleNamespace(settings=settings, entry=None, writer=SimpleNamespace(submit=submit))
    )

    async def post(number, secret=None, **options):
        data = body(number, **options)
        return (await acceptance.accept(data, sign(secret or f"secret-{number}", data))).outcome

    return SimpleNamespace(post=post, accept=acceptance.accept, work=work, stored=stored, settings=settings)


def test_a_known_account_costs_one_signature_and_one_file(gateway):
    async def scenario():
        assert await gateway.post(499) == "accepted"
        assert not gateway.work["on loop"]
        gateway.work.clear()
        assert await gateway.post(499) == "accepted"
        account = gateway.settings.latest().accounts.with_credential(gateway.stored[-1].credential)
        assert account.name == "a499"
        assert (gateway.work["on loop"], gateway.work["off loop"]) == (1, 0) and gateway.work["files"] <= 2

    asyncio.run(scenario())


def test_a_bots_token_is_found_with_one_file(gateway):
    assert gateway.settings.latest().accounts.with_token("no account's token") is None
    gateway.work.clear()
    assert gateway.settings.latest().accounts.with_token("t499").name == "a499"
    assert gateway.work["files"] <= 1


def test_an_accounts_first_webhook_passes_large_wrong_ones(gateway):
    async def scenario():
        large = body(499, (4 << 20) - 200)
        wrong = [asyncio.create_task(gateway.accept(large, WRONG)) for _ in range(12)]
        await asyncio.sleep(0)
        assert await gateway.post(499) == "accepted"
        assert await gateway.post(498, size=100_000) == "accepted"
        # Eight fit in the allowance, and one of those has made room for the good ones.
        assert [task.result().outcome for task in wrong if task.done()] == ["not_accepted"] * 5

    asyncio.run(scenario())


def test_wrong_signatures_share_one_look_at_the_files(gateway):
    async def scenario():
        await gateway.post(0)
        gateway.work.clear()
        outcomes = await asyncio.gather(*(gateway.post(number, "wrong") for number in range(10)))
        assert set(outcomes) == {"bad_signature"} and gateway.work["files"] < 2 * ACCOUNTS

    asyncio.run(scenario())


def test_an_accounts_first_webhooks_keep_their_order(gateway):
    async def scenario():
        sizes = (200_000, 0, 30_000, 0)
        await asyncio.gather(*(gateway.post(499, size=size, event=str(n)) for n, size in enumerate(sizes)))
        assert [one.events[0][0].fields["webhookEventId"] for one in gateway.stored] == list("0123")

    asyncio.run(scenario())


def test_webhooks_that_arrive_as_the_search_ends_do_not_overtake(gateway):
    async def scenario():
        posts = []
        while len(gateway.stored) < 20:
            posts.append(asyncio.create_task(gateway.post(3, event=str(len(posts)))))
            await asyncio.sleep(0)
        await asyncio.gather(*posts)
        order = [int(one.events[0][0].fields["webhookEventId"]) for one in gateway.stored]
        assert order == sorted(order)

    asyncio.run(scenario())


@pytest.mark.parametrize("gateway", ["files"], indirect=True)
def test_a_replaced_secret_acts_at_once(gateway, service):
    async def scenario():
        assert await gateway.post(7) == "accepted"
        for number in (7, 8):
            service.write(f"secrets/{number}", f"new-{number}")
            assert await gateway.post(number, f"new-{number}") == "accepted"
        for number in (7, 9):
            service.write(f"secrets/{number}", f"newer-{number}")
            assert await gateway.post(number, "new-7" if number == 7 else None) == "bad_signature"

    asyncio.run(scenario())
