"""Alerts: through the running service, and pass by pass where the order of passes matters."""

import asyncio
import os
import re
import shutil

import pytest

from ingress.inbox import activity, alert_queue
from ingress.operations import alerts, notify, reports
from ingress.platform import disk
from ingress.platform.errors import Refused
from ingress.platform.registry import ProcessRegistry
from ingress.process import Process, ProcessContext
from simulator.line import Fault
from supervisor.periodic import alerting
from supervisor.periodic.approvals import process_approvals
from supervisor.periodic.quotas import poll_quotas
from tests.operating import crash, force, park, request
from tests.service import wait_for


@pytest.fixture(autouse=True)
def at_the_start_of_a_window(service):
    service.advance(601 - service.now() % 600)


@pytest.fixture
def scheduler(service, inbox, settings):
    """Runs one pass of a periodic task, that many seconds later."""
    alerts = alerting.Alerts()
    # Some passes come one second before a limit, so the time that a test itself takes must not count.
    service.clocks.wall.stop()

    async def once(task, writable):
        registry = ProcessRegistry(["scheduler"])
        process = Process(ProcessContext(settings, registry, registry.entries["scheduler"]))
        with process.inbox:
            process.inbox.db.pragma("query_only", not writable)
            await task(process)

    def after(seconds=30, task=alerts, *, writable=True):
        service.advance(seconds + 0.001)
        asyncio.run(once(task, writable))

    return after


def feed(inbox, kind):
    found = reports.activity(inbox, "en", kind=f"channel_ingress_{kind}")["events"]
    return [entry["metadata"] for entry in reversed(found)]


def test_five_hundred_make_one_entry_and_a_restart_repeats_nothing(service, inbox, line, pager):
    service.switch(line_late_reply="fail")
    service.start()
    late = [line.redelivered(line.text(line.user(), "a secret text")) for _ in range(500)]
    service.post(*late)
    wait_for(lambda: len(service.sql("SELECT id FROM ingress_alert_queue")) == 500)
    service.kill()
    service.start()
    wait_for(lambda: pager.texts and not service.sql("SELECT * FROM ingress_outbox"))
    (entry,) = feed(inbox, "late_reply_failed")
    assert (entry["count"], entry["reason"]) == (500, "redelivered_reply_token_not_used")
    assert entry["ingress_ids"] == [service.id_of(event)[:12] for event in late[:5]]
    assert all(
        word in pager.texts[0] for word in ("500", *entry["ingress_ids"], "duduclaw ops channel-ingress")
    )
    assert not re.search("secret|[UC][0-9a-f]{32}", pager.texts[0])

    # The same reason is held for a supplement; another is written at once, but its push is throttled.
    service.wait(service.post(line.redelivered(line.text(line.user(), "x"))), "failed_before_dispatch")
    expired = line.text(line.user(), "x")
    expired["timestamp"] -= 120_000
    service.wait(service.post(expired), "failed_before_dispatch", "late_reply_expired")
    service.kill()
    service.start()
    wait_for(lambda: len(feed(inbox, "late_reply_failed")) == 2)
    service.advance(601)
    wait_for(lambda: len(pager.texts) == 2)
    entries = feed(inbox, "late_reply_failed")
    assert [(one["count"], one["supplement"]) for one in entries] == [(500, False), (1, False), (1, True)]
    assert "late_reply_expired" in pager.texts[1] and "Since the last report" in pager.texts[1]
    assert len(service.logged("warning channel_ingress_late_reply_failed")) == 3


def test_an_alert_by_line_names_the_merged_messages(service, line, user):
    operator = line.user()
    service.write("operator", operator)
    service.employee(proactive={"notify_channel": "line", "notify_chat_id": "secret://file/operator"})
    service.scripted()
    service.start()
    service.wait(service.say(user, "hold:first"), "dispatching")
    leader, follower = service.say(user, "one"), service.say(user, "hold:never")
    service.wait_for_snapshot(follower)
    service.open_gate("first")
    service.wait(follower, "merged")
    service.signal("worker")
    service.wait(leader, "uncertain")
    service.advance(30)
    (text,) = line.wait(lambda: line.texts(operator))
    assert all(
        word in text
        for word in ("uncertain", "worker_lost", *(service.id_of(one)[:12] for one in (leader, follower)))
    )


def test_a_chat_behind_a_crash_is_reported_stuck(service, inbox, line, user, pager):
    service.scripted()
    head = crash(service.start(), user)
    service.say(user, "anyone?")
    service.advance(901)
    wait_for(lambda: len(pager.texts) == 2)
    (entry,) = feed(inbox, "stuck")
    assert (entry["reason"], entry["ingress_ids"]) == ("worker_lost", [service.id_of(head)[:12]])


def test_a_stuck_chat_is_reported_once_each_time_it_sticks(service, inbox, line, user, scheduler):
    service.switch(line_paused=True, stuck_alert_minutes=0)
    first = park(inbox, line, "ready", None, user=user)
    scheduler(1000)
    service.switch(stuck_alert_minutes=20)
    scheduler()
    assert feed(inbox, "stuck") == []
    scheduler(200)
    scheduler(3600)
    assert [entry["reason"] for entry in feed(inbox, "stuck")] == ["line_paused"]
    with inbox.transaction():
        force(inbox, first, "completed")
    scheduler()
    park(inbox, line, "ready", None, user=user)
    scheduler(1201)
    assert len(feed(inbox, "stuck")) == 2


def test_each_kind_is_pushed_once_in_ten_minutes(inbox, line, pager, scheduler):
    park(inbox, line, "undelivered", "turn_failed")
    park(inbox, line, "undelivered", "awaiting_pickup")
    scheduler(0)
    park(inbox, line, "undelivered", "push_rejected")
    park(inbox, line, "failed_before_dispatch", "budget_exceeded")
    scheduler(29)
    assert len(pager.texts) == 1
    scheduler(1)
    scheduler(540)
    assert [re.findall(r"\[(\w+)]", text) for text in pager.texts] == [["turn_failed"], ["budget_exceeded"]]
    scheduler(31)
    assert "[push_rejected]" in pager.texts[2] and len(feed(inbox, "turn_refused")) == 1


def test_a_row_is_not_reported_before_its_time_nor_lost_to_a_clock_step(inbox, line, scheduler):
    event = park(inbox, line, "completed", "forwarded_late")
    with inbox.transaction():
        alert_queue.add(inbox, "channel_ingress_forwarded_late", "forwarded_late", event.seq, delay=10)
    scheduler(0)
    assert feed(inbox, "forwarded_late") == []
    scheduler(-86400)
    assert len(feed(inbox, "forwarded_late")) == 1


def test_a_refused_notification_is_sent_later(inbox, line, pager, scheduler, capfd):
    pager.status = 503
    park(inbox, line, "uncertain", "worker_lost")
    scheduler()
    scheduler()
    pager.status = 200
    scheduler(91)
    scheduler(601)
    assert (pager.refused, len(pager.texts)) == (1, 1)
    log = capfd.readouterr().err
    assert "alert_not_sent" in log and "secret-path" not in log


def test_broken_settings_do_not_silence_the_alert_about_them(service, inbox, line, pager, scheduler):
    scheduler()
    service.write("config.toml", "[broken")
    park(inbox, line, "quarantined", "snapshot_unavailable")
    scheduler()
    assert "snapshot_unavailable" in pager.texts[0]


def test_capacity_is_reported_once_a_day(service, inbox, line, pager, scheduler):
    service.switch(capacity_alert_mb=1)
    scheduler()
    assert pager.texts == []
    park(inbox, line, "completed", None, count=3000)
    scheduler()
    scheduler(80000)
    assert len(pager.texts) == 1 and "capacity_alert_mb" in pager.texts[0]
    scheduler(6500)
    service.switch(capacity_alert_mb=0)
    scheduler(90000)
    assert len(pager.texts) == len(feed(inbox, "capacity")) == 2


@pytest.mark.parametrize("writable", [True, False])
def test_a_nearly_full_disk(service, inbox, pager, scheduler, monkeypatch, capfd, writable):
    monkeypatch.setattr(disk, "RESERVE_BYTES", shutil.disk_usage(service.folder).total)
    scheduler(writable=writable)
    scheduler(700, writable=writable)
    assert len(pager.texts) == 1 and re.search(r"The disk has \d+ MB left", pager.texts[0])
    assert len(feed(inbox, "capacity")) == writable
    assert "warning channel_ingress_capacity reason=disk_nearly_full" in capfd.readouterr().err


def test_the_quota_is_shown_and_reported_before_it_runs_out(service, inbox, line, settings, pager, scheduler):
    def poll(usage):
        line.usage = usage
        scheduler(700, poll_quotas)
        scheduler()
        return reports.summary(inbox, settings)["quota"][0]["remaining"]

    assert poll(5) is None
    line.quota = 200
    assert [poll(usage) for usage in (100, 170, 180, 200, 199)] == [100, 30, 20, 0, 1]
    assert [entry["reason"] for entry in feed(inbox, "quota")] == ["quota_low", "quota_exhausted"]
    assert "30 of this month's 200" in pager.texts[0]
    line.fail("consumption", Fault(500))
    assert [poll(usage) for usage in (0, 0, 190)] == [1, 200, 10]
    assert len(pager.texts) == 3
    assert "10 of 200 left" in service.cli("status").stdout


def test_a_test_notification_names_what_is_wrong(service, line, user, settings):
    def cause(**proactive):
        service.employee(proactive=proactive)
        with pytest.raises(Refused) as raised:
            notify.channel(settings)("test")
        return str(raised.value)

    assert notify.channel(settings) is None
    assert "notify_url: must be" in cause(notify_channel="webhook")
    assert "notify_chat_id: must be" in cause(notify_channel="line", notify_chat_id="#0123456789ab")
    line.quota = 0
    assert "quota" in cause(notify_chat_id=user)
    line.quota = None
    service.employee(agent={"status": "paused"})
    notify.channel(settings)("test")
    assert line.texts(user) == ["test"]


def test_half_a_settings_file_loses_no_alert(service, inbox, line, pager, scheduler):
    whole = (service.home.root / (name := "agents/assistant/agent.toml")).read_text()
    park(inbox, line, "uncertain", "worker_lost")
    service.write(name, whole.partition("[proactive]")[0], settled=False)
    # A time in the future keeps the edit fresh until it is read.
    os.utime(service.home.root / name, (service.now() + 3600,) * 2)
    scheduler()
    service.write(name, whole)
    scheduler(1)
    assert len(pager.texts) == 1


def test_an_event_that_fails_twice_is_counted_once(inbox, line, scheduler):
    event = park(inbox, line, "undelivered", "turn_failed")
    with inbox.transaction():
        force(inbox, event, "undelivered", "turn_failed")
    scheduler()
    assert [entry["count"] for entry in feed(inbox, "undelivered")] == [1]


def test_urgent_alerts_leave_at_once_and_only_a_repeat_is_throttled(inbox, line, pager, scheduler):
    def down(agent):
        with inbox.transaction():
            alerts.report(inbox, "channel_ingress_runtime_down", "runtime_unavailable", agent=agent)

    scheduler(0)
    park(inbox, line, "undelivered", "turn_failed")
    for agent, sent in (("first", 1), ("second", 2), ("first", 2)):
        down(agent)
        scheduler(4)
        assert len(pager.texts) == sent
    pager.status = 503
    down("third")
    scheduler(4)
    pager.status = 200
    scheduler(11)
    assert pager.refused == 1 and "turn_failed" not in pager.texts[2]
    scheduler(600)
    assert not activity.unsent(inbox)


def test_a_call_for_staff_ends_with_its_link_and_names_no_command(inbox, pager, scheduler):
    with inbox.transaction():
        alerts.report(inbox, alerts.HANDOVER, "keyword", conversation="#a", link="https://shop.example/a")
    scheduler(0)
    [text] = pager.texts
    assert text.endswith("https://shop.example/a") and "duduclaw" not in text


def test_a_queued_urgent_alert_does_not_wait_for_its_window(inbox, line, pager, scheduler):
    scheduler(0)
    for sent in (1, 2):
        event = park(inbox, line, "completed", None)
        with inbox.transaction():
            alert_queue.add(inbox, "channel_ingress_handover", "with_staff", event.seq)
        scheduler(4)
        assert len(pager.texts) == sent and event.id[:12] in pager.texts[-1]


def test_a_refused_approval_notice_is_sent_again(service, inbox, line, pager, scheduler):
    event = park(inbox, line, "uncertain", "worker_lost")
    approval_id = request(service, "resolve", event.id, "--note", "checked")
    pager.status = 503
    scheduler(0, process_approvals)
    pager.status = 200
    for _ in range(2):
        scheduler(121, process_approvals)
    assert pager.refused == 1 and [approval_id in text for text in pager.texts] == [True]
