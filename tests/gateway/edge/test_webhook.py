"""`duduclaw edge` by itself."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingress.config.settings import Settings
from ingress.edge import events, leases
from ingress.edge.database import Database, LeaseLost
from ingress.line.webhook import LineEvent
from ingress.operations import edge_access
from tests.edge import Edge
from tests.postgres import Postgres
from tests.service import wait_for

WAITING_FOR_REPLICA = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


def test_it_answers_like_the_webhook_and_erases_on_time(site, line, user):
    edge, other = site.edge().start(), line.user()
    kept = edge.say(user, "nul \0 and 中文")
    assert edge.deliver(kept) == edge.deliver() == 200
    assert edge.deliver(line.text(user, "forged"), account=line.add_account()) == 401
    assert edge.http.post(f"{edge.url}/webhook/line", data=b"{}").status_code == 400
    assert site.sql("SELECT count(*) FROM duduclaw.events") == [(1,)] and site.holds("中文")
    assert edge.health() == [] and edge.http.get(f"{edge.url}/metrics").status_code == 404
    metrics = edge.http.get(f"{edge.admin_url}/metrics").text
    assert 'duduclaw_webhook_acks_total{outcome="duplicate"} 1.0' in metrics
    assert [path.name for path in edge.home.root.iterdir()] == ["config.toml"]

    before, after, beside = (line.text(user, f"unsent {when}") for when in ("before", "after", "beside"))
    edge.post(before)
    edge.post(line.unsend(before))
    edge.post(line.unsend(after))
    edge.post(after)
    edge.post(beside, line.unsend(beside))
    assert not site.holds("unsent ")

    edge.say(other, "forget me")
    assert edge_access.forget(Settings(edge.home), other) == 1
    assert not site.holds("forget me") and not site.holds(other) and site.holds("中文")

    edge.stop()
    edge.step_clock(24 * 3600 + 1)
    edge.start()
    wait_for(lambda: not site.holds(user))
    assert edge.deliver(kept) == 200 and not site.holds(user)


def test_it_acknowledges_only_what_is_durable(tmp_path, line, user):
    with Postgres() as server, Edge(tmp_path / "edge", line, server.url()) as edge:
        server.configure("fsync", "off")
        refused = edge.cli("edge")
        assert refused.returncode == 1 and "fsync = off" in refused.stderr
        server.configure("fsync", "on")
        edge.start().say(user, "first")
        server.configure("fsync", "off")
        assert edge.deliver(line.text(user, "fsync is off")) == 503
        server.configure("fsync", "on")
        edge.say(user, "second")

        # The replica never comes, and the server's own default would not even wait for it.
        server.configure("synchronous_commit", "off")
        server.configure("synchronous_standby_names", "absent")
        event = line.text(user, "unconfirmed")

        def deliver_while_the_waits_are_cancelled():
            with ThreadPoolExecutor() as threads:
                answer = threads.submit(edge.deliver, event)
                cancel = f"SELECT pg_cancel_backend(pid) FROM ({WAITING_FOR_REPLICA}) waiting"
                wait_for(lambda: server.sql(cancel) is None or answer.done())
            return answer.result()

        wait_for(lambda: server.sql(WAITING_FOR_REPLICA))
        assert deliver_while_the_waits_are_cancelled() == 503
        # The primary has the event now, so this is a duplicate. The replica still does not have it.
        assert server.sql("SELECT 1 FROM duduclaw.events WHERE id = %s", edge.id_of(event))
        assert deliver_while_the_waits_are_cancelled() == 503
        server.configure("synchronous_standby_names", "")
        edge.post(event)

        server.kill()
        assert edge.deliver(line.text(user, "down")) == 503 and edge.health() == ["edge_unreachable"]
        server.start()
        wait_for(lambda: edge.health() == [])


def test_batches_commit_in_the_order_of_their_numbers_and_an_old_epoch_records_nothing(site, line, user):
    settings = Settings(site.edge().home)
    first, second = (events.row("account", LineEvent(line.text(user, text)), "key", 0) for text in "ab")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"

    async def scenario():
        async with Database(settings) as slow, Database(settings) as quick, Database(settings) as own:
            old, new = leases.Holder(own), leases.Holder(own)
            assert await old.lease({"key": 0}, take_over=True) == {"key": (True, 1, 0)}
            await slow.run("BEGIN")
            await events.accept(slow, [first])
            later = asyncio.create_task(events.accept(quick, [second]))
            await asyncio.to_thread(wait_for, lambda: later.done() or site.sql(waiting))
            assert await old.exchange({"key": 1}, [], 10) == []
            await slow.run("COMMIT")
            await later
            assert [row.id for row in await old.exchange({"key": 1}, [], 10)] == [first["id"], second["id"]]

            assert not (await new.lease({"key": 0}, take_over=True))["key"].held
            site.sql("UPDATE duduclaw.hosts SET expires_at = now()")
            assert await new.lease({"key": 0}, take_over=True) == {"key": (True, 2, 1)}
            with pytest.raises(LeaseLost):
                await old.exchange({"key": 1}, [{"id": first["id"], "record": None}], 10)
            assert len(await new.exchange({"key": 2}, [], 10)) == 2

    asyncio.run(scenario())


def test_a_bad_url_is_refused_without_being_repeated(site):
    edge = site.edge()
    edge.configure(edge={"database": "postgres:hunter2"})
    refused = edge.cli("edge")
    assert refused.returncode == 1 and "URL" in refused.stderr and "hunter2" not in refused.stderr
