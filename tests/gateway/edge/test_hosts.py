"""Hosts that take events from the edge, and take over from each other."""

import signal
import threading

import orjson

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import edge_status
from ingress.operations import resolve as operations
from simulator.line import Fault
from tests import dashboard
from tests.operating import OPS
from tests.service import wait_for


def resolve(host, action, event):
    row = host.row(event)
    params = {
        "ingress_id": row["id"],
        "expected_revision": row["revision"],
        "expected_attempt": row["attempt"],
    }
    params |= {"action": action, "note": "checked", "confirm_duplicate_risk": True}
    with Inbox(host.home) as inbox:
        operations.resolve(inbox, Settings(host.home), "admin@example.com", params)


def test_one_host_answers_a_backlog_and_waits_out_an_outage(site, line, user):
    edge, host = site.edge().start(), site.host(lease_seconds=3)
    old = edge.say(user, "old")
    host.step_clock(3600)
    host.start()
    # It waited for longer than a snapshot may, and runs all the same, with the edge's time of receipt.
    assert host.wait(old, "completed")["received_at"] < host.now() - 3500
    host.step_clock(-3600)
    wait_for(lambda: site.status(old) == "finished")
    assert not site.holds("old") and not site.holds(user)

    both = line.text(user, "both ways")
    host.post(both), edge.post(both), edge.post(old), host.post(old)
    host.wait(both, "completed")
    assert host.ask(user, "direct") == "re: direct"

    running = edge.say(user, "hold:a")
    wait_for(lambda: "hold:a" in host.turns())
    host.cable.cut()
    wait_for(lambda: "edge_unreachable" in host.health())
    direct = host.say(line.user(), "during the outage")
    host.open_gate("a")
    host.wait(running, "ready", "edge_unavailable")
    assert "re: hold:a" not in line.texts(user) and "during the outage" not in host.turns()
    host.cable.mend()
    host.wait(running, "completed"), host.wait(direct, "completed")
    assert host.turns() == ["old", "both ways", "direct", "hold:a", "during the outage"]
    assert line.texts(user) == ["re: old", "re: both ways", "re: direct", "re: hold:a"]

    wait_for(lambda: "served by this host, 0 standing by; 0 waiting, 0 unf" in host.cli("status").stdout)
    # The command gets the ordinary time for its calls to PostgreSQL.
    del host.environment["TEST_LEASE_SECONDS"]
    found = [one["level"] for one in host.json("doctor")["findings"] if one["check"] == "edge"]
    assert found == ["ok", "warning"]


def test_a_long_outage_reaches_the_alert_channel(site, line, user):
    site.edge().start()
    host, operator = site.host(lease_seconds=3), line.user()
    host.employee("assistant", proactive={"notify_channel": "line", "notify_chat_id": operator})
    assert host.start().ask(user, "before") == "re: before"
    host.cable.cut()
    host.hurry(lambda: host.logged("channel_ingress_edge"))
    [text] = wait_for(lambda: line.texts(operator))
    assert "[edge_unreachable]" in text and "answers nobody" in text


def test_a_standby_takes_over_and_the_frozen_host_does_nothing_stale(site, line):
    edge, first, second = site.edge().start(), site.host(), site.host()
    started, sending, failed, repeated, direct = (line.user() for _ in range(5))
    for host in (first, second):
        host.scripted("repeater", safe_to_repeat=True)
        host.access(bindings={repeated: "repeater"})
    first.start()
    wait_for(lambda: first.serving)
    second.start()

    # On the standby's own webhook, one event is new and the other has been answered already.
    answered = edge.say(direct, "answered")
    wait_for(lambda: site.status(answered) == "finished")
    first.wait(second.post(line.text(direct, "new"), answered), "completed")

    parked = edge.say(failed, "fail")
    first.wait(parked, "undelivered")
    merged = [line.text(started, "one"), line.text(started, "two hold:a")]
    edge.post(*merged)
    again = edge.say(repeated, "hold:b")
    wait_for(lambda: len(first.turns()) == 4 and first.turns("repeater"))
    behind = edge.say(started, "behind")
    line.fail("reply", Fault(hold=(held := threading.Event())))
    in_flight = edge.say(sending, "in flight")
    wait_for(
        lambda: (
            site.holds("re: in flight")
            and any(call.endpoint == "reply" and call.status is None for call in line.calls)
        )
    )
    first.signal_all(signal.SIGSTOP)

    second.open_gate("a"), second.open_gate("b", "repeater")
    [(frozen,)] = site.sql("SELECT host FROM duduclaw.leases")
    first.skip_steady(60)
    # This is repeated, because the frozen host's last renewal may still be on its way.
    expire = "UPDATE duduclaw.hosts SET expires_at = now() WHERE id = %s"
    wait_for(lambda: site.sql(expire, frozen) or second.serving)
    second.wait(merged[0], "uncertain", "host_lost"), second.wait(merged[1], "merged")
    second.wait(parked, "undelivered", "turn_failed")
    second.wait(again, "completed"), second.wait(in_flight, "completed")
    assert second.turns() == [] and second.row(behind)["status"] == "ready"
    [taken_over] = wait_for(lambda: second.logged("channel_ingress_edge"))
    assert "reason=edge_taken_over" in taken_over and "count=1" in taken_over

    held.set()
    # One of its turns ends as it wakes. The other would go on for ever, and is stopped.
    first.open_gate("a")
    first.signal_all(signal.SIGCONT)
    wait_for(lambda: len(first.logged("lease_lost")) == 3)
    assert not first.serving and not any(map(first.row, (*merged, behind, parked, again, in_flight)))
    assert line.texts(started) == []

    resolve(second, "rerun", merged[0]), resolve(second, "close", parked)
    second.wait(behind, "completed")
    wait_for(lambda: not site.sql("SELECT 1 FROM duduclaw.events WHERE finished_at IS NULL"))
    shared, last = line.texts(started)
    assert "one" in shared and "two" in shared and last == "re: behind"
    assert line.texts(sending) == ["re: in flight"] and line.texts(repeated) == ["re: hold:b"]
    assert line.texts(direct) == ["re: answered", "re: new"] and len(first.turns()) == 5


def test_hosts_with_different_accounts_share_a_database_and_a_restart_keeps_the_lease(site, line, user):
    edge, first, second, account = site.edge(), site.host(), site.host(), line.add_account()
    edge.configure(channels={"line": {"accounts": [{"channel_secret": account.secret}]}})
    second.configure(channels={"line_channel_token": account.token, "line_channel_secret": account.secret})
    second.employee(runtime={"provider": "webhook", "url": f"{line.url}/bot", "command": None})

    # What was parked before [edge] was set keeps its place, and reaches the edge.
    first.configure(edge=None)
    parked = first.start().say(user, "fail")
    first.wait(parked, "undelivered")
    assert not first.pids("edge") and not first.sql("SELECT 1 FROM ingress_edge_links")
    first.stop()
    first.configure(edge={"database": first.database_url})
    edge.start(), first.start(), second.start()
    wait_for(lambda: site.status(parked) == "undelivered")

    theirs = edge.post(line.text(user, "theirs"), account=account)
    forwarded = line.wait(lambda: next((call for call in line.calls if call.path == "/bot"), None))
    assert orjson.loads(forwarded.raw)["events"] == [theirs] and not first.row(theirs, account)

    first.kill()
    first.start().wait(edge.say(user, "ours"), "completed")
    assert first.attempts(parked) and first.turns() == ["fail", "ours"]


def test_a_backup_on_the_standby_gives_way_to_the_edge(site, line, user):
    edge, first, second = site.edge().start(), site.host(lease_seconds=3), site.host()
    first.start().switch(line_paused=True)
    early = edge.say(user, "early")
    first.wait_for_snapshot(wait_for(lambda: first.row(early) and early))
    archive = first.json("export", "--out", first.folder / "backup.tar.gz")["path"]
    first.switch(line_paused=False)
    wait_for(lambda: site.status(early) == "finished")
    first.kill()

    later = edge.say(user, "later")
    assert second.cli("restore", archive).returncode == 0
    second.switch(line_paused=False)
    # The backup has the first event as waiting, which without the edge would hold up this chat.
    second.start().wait(later, "completed")
    assert line.texts(user) == ["re: early", "re: later"] and not second.row(early)
    visitor = dashboard.Visitor(second)
    wait_for(lambda: "served by this host" in visitor.get("/").text)


def test_a_standby_says_what_it_is_and_replays_nothing(site, line, user):
    first, second = site.host(), site.host()
    second.configure(edge=None, channel_ingress={"keep_payload_days": 7})
    assert second.start().ask(user, "from when it served") == "re: from when it served"
    second.stop()
    second.configure(edge={"database": second.database_url})
    first.start()
    wait_for(lambda: first.serving)
    second.start()
    wait_for(lambda: second.logged("edge_standing_by"))

    wait_for(lambda: "(this host stands by)" in second.cli("status").stdout)
    assert "Another host serves default" in second.cli("pause").stdout
    assert "Another host" not in first.cli("pause").stdout
    preview = second.json(*OPS, "replay", "--since", "1h", "--dry-run")
    assert (preview["events"], preview["skipped"]) == (0, {"another_host": 1})


def test_doctor_notices_an_account_that_no_host_has_ever_served(site):
    found = [one["message"] for one in site.host().json("doctor")["findings"] if one["check"] == "edge"]
    assert "served by nobody" in found[0]


def test_accounts_that_are_served_alike_share_a_line():
    alike = {"serving": "a", "this_host": True, "standbys": ["b"], "waiting": 1, "unfinished": 2}
    accounts = [alike | {"account": f"shop{number}"} for number in range(200)]
    accounts[1] |= {"serving": None, "this_host": False}
    report = {"checked_at": 1, "problem": None, "accounts": accounts, "unserved": 0}
    assert list(edge_status.lines("en", report)) == [
        "Edge (shop0, shop2, shop3, +196): served by this host, 1 standing by; 199 waiting, 398 unfinished",
        "Edge (shop1): served by nobody, 1 standing by; 1 waiting, 2 unfinished",
    ]
