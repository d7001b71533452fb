"""One service with many accounts: pausing one of them, their names, and `doctor`."""

import asyncio
import subprocess
from types import SimpleNamespace

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import mask
from supervisor.periodic.quotas import poll_quotas
from tests import dashboard
from tests.service import wait_for


def add_accounts(service, count):
    accounts = [service.line.add_account() for _ in range(count)]
    entries = [
        {"name": f"shop-{number}", "channel_token": one.token, "channel_secret": one.secret}
        for number, one in enumerate(accounts)
    ]
    service.configure(channels={"line": {"accounts": entries}})
    return accounts, entries


def test_a_paused_account_waits_through_a_restart_while_the_others_go_on(service, line, user):
    [shop], _ = add_accounts(service, 1)
    service.scripted()
    service.switch(line_workers=3)
    service.start().wait(running := service.say(user, "hold:deploy"), "dispatching")
    elsewhere = service.post(line.text(line.user(), "hold:other"), account=shop)
    service.wait(elsewhere, "dispatching", account=shop)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = service.command("pause", "--account", "Default", "--wait")
    with subprocess.Popen(command, env=service.environment, **pipes) as pausing:
        assert "1 running turn" in pausing.stderr.readline()
        held = [service.say(user, "first"), service.say(user, "second")]
        service.open_gate("deploy")
        assert pausing.wait(30) == 0
    assert service.row(running)["status"] == "completed"
    service.open_gate("other")
    service.wait(held[0], "ready", "account_paused")

    service.stop()
    service.start()
    service.wait(service.post(line.text(line.user(), "hello"), account=shop), "completed", account=shop)
    assert "Account default: paused, 1 chat(s)" in service.cli("status").stdout
    metrics = service.http.get(f"{service.admin_url}/metrics").text
    assert 'duduclaw_account_paused{account="default"} 1' in metrics
    assert shop.destination not in metrics and line.destination not in metrics
    assert "Still paused" in service.cli("resume").stderr
    assert "no account named typo" in service.cli("pause", "--account", "typo").stderr
    assert service.row(held[0])["reason"] == "account_paused"
    assert service.cli("resume", "--account", "default").stdout == "Resumed.\n"
    wait_for(lambda: "second" in line.texts(user)[-1])


def test_doctor_is_short_with_200_accounts_and_notices_two_with_one_secret(service):
    _, entries = add_accounts(service, 200)
    entries[150]["channel_secret"] = entries[7]["channel_secret"]
    entries[99]["channel_token"] = "revoked"
    service.configure(channels={"line": {"accounts": entries}})
    shown = service.cli("doctor").stdout
    assert "shop-7 has the same channel secret as shop-150" in shown
    assert "shop-99: LINE refuses the channel token" in shown
    assert "and 199 more like it" in shown and len(shown.splitlines()) < 40


def test_metrics_and_alerts_call_an_account_by_its_name(service, line):
    [shop], _ = add_accounts(service, 1)
    line.quota = 0
    # The service's own first reading comes only after half a minute.
    with Inbox(service.home) as inbox:

        async def submit(step):
            with inbox.transaction():
                step(inbox)

        process = SimpleNamespace(settings=Settings(service.home), writer=SimpleNamespace(submit=submit))
        asyncio.run(poll_quotas(process))
    admin = dashboard.admin(service.start())
    metrics = service.http.get(f"{service.admin_url}/metrics").text
    assert 'duduclaw_push_quota_remaining{account="shop-0"} 0' in metrics
    alerts = admin.rpc("activity.list", type="channel_ingress_quota")["events"]
    assert any("shop-0" in one["summary"] for one in alerts) and mask(shop.destination) not in str(alerts)
