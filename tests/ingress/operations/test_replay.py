"""Running kept events again."""

import re
import threading

import pytest

from ingress.config.settings import Settings
from ingress.inbox import lookup, retention
from ingress.inbox.storage.connection import Inbox
from ingress.line.signature import sign
from ingress.operations import reports
from ingress.platform.digests import mask
from ingress.platform.errors import Refused
from tests import dashboard
from tests.operating import OPS, approved, park, request
from tests.receiver import Receiver
from tests.service import wait_for

CONSENT = {"note": "after the bug", "confirm_duplicate_risk": True}
FLAGS = ("--note", "after the bug", "--confirm-duplicate-risk")


@pytest.fixture
def bot(service):
    with Receiver() as receiver:
        service.employee(runtime={"provider": "webhook", "url": receiver.url})
        service.switch(keep_payload_days=7, line_worker_slots=4)
        yield receiver


def finished(admin):
    def latest():
        replay = admin.rpc("channel_ingress.replays")["replays"][0]
        return replay["status"] != "running" and replay

    return wait_for(latest)


def test_ten_minutes_of_a_bug_that_answered_200_are_replayed_with_one_command(service, line, bot):
    users, blocked = [line.user() for _ in range(3)], line.user()
    service.start().wait(service.say(users[0], "before the bug"), "completed")
    service.advance(1800)
    bot.respond = lambda events: (200, f"KeyError near {events[0].get('replyToken')}".encode())
    for minute in range(10):
        sent = [service.say(user, f"minute {minute}") for user in users]
        for event in sent:
            service.wait(event, "completed")
        service.advance(60)
    service.wait(service.say(blocked, "spam"), "completed")
    service.wait(taken_back := service.say(users[1], "taken back"), "completed")
    service.wait(service.post(line.unsend(taken_back)), "completed")
    service.access({"blocked_users": [mask(blocked)]})
    admin = dashboard.admin(service)

    show = ("show", service.id_of(sent[0]), "--payload")
    shown = approved(service, admin, *show)
    assert shown["payload"] == sent[0] | {"replyToken": "(hidden)"}
    assert shown["response"] == {"status": 200, "body": "KeyError near (hidden)"}
    [read] = dashboard.audited(service, "channel_ingress_payload_shown")
    assert dashboard.EMAIL in read["actor"] and "minute" not in service.home.audit.read_text()
    assert (
        admin.refused("channel_ingress.payload", ingress_id=service.id_of(taken_back))["code"]
        == "payload_gone"
    )

    command = ("replay", "--since", "15m", "--account", "default")
    preview = service.json(*OPS, *command, "--dry-run")
    assert (preview["events"], preview["skipped"]) == (31, {"sender_not_admitted": 1})
    assert "uses quota" in preview["effects"][0]
    approval = request(service, *command, *FLAGS)
    assert "asks to replay 32 event(s)" in dashboard.Visitor(service).get("/approvals?lang=en").text
    # The approval is for what matched when it was asked for, although "15m" means other events by now.
    service.advance(600)
    service.wait(service.say(users[0], "after the request"), "completed")
    admin.approve(approval)
    bot.requests.clear()
    assert service.json(*OPS, *command, *FLAGS)["events"] == 32

    assert finished(admin)["results"] == {"completed": 31, "sender_not_admitted": 1}
    for user in users:
        assert bot.texts(user) == [f"minute {minute}" for minute in range(10)]
    assert len(bot.events) == 31 and all(one["deliveryContext"]["isRedelivery"] for one in bot.events)
    assert all(one.headers["X-Line-Signature"] == sign(line.secret, one.body) for one in bot.requests)
    [run] = admin.rpc("channel_ingress.inspect", ingress_id=service.id_of(sent[0]))["retry_authorizations"]
    assert (run["action"], run["note"], run["from_status"]) == ("replay", "after the bug", "completed")
    assert not service.sql("SELECT 1 FROM ingress_alert_queue")


def test_a_replay_of_old_events_lets_live_ones_go_first_and_survives_a_restart(service, line, user, bot):
    service.start()
    old = [service.say(user, f"old {number}") for number in range(3)]
    service.wait(old[-1], "completed")
    service.advance(3 * 86400)
    entered, gate = threading.Event(), threading.Event()
    bot.respond = lambda events: entered.set() or (gate.wait(30) and 200)
    bot.requests.clear()

    visitor, admin = dashboard.Visitor(service), dashboard.admin(service)
    page = visitor.post("/replay/preview", since="4d").text
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
    assert visitor.post("/replay", **form | {"note": "why"}).status_code == 400
    assert "0 of 3" in visitor.post("/replay", **form | {"note": "why", "confirm_duplicate_risk": "on"}).text
    assert entered.wait(30)
    assert admin.refused("channel_ingress.replay", since="4d", **CONSENT)["code"] == "replay_running"
    service.wait_for_snapshot(service.say(user, "live"))
    service.switch(line_paused=True)
    gate.set()
    service.wait(old[0], "completed")
    service.kill()
    service.switch(line_paused=False)
    service.start()
    assert finished(admin)["results"] == {"completed": 3}
    assert bot.texts() == ["old 0", "live", "old 1", "old 2"]

    # A replayed event waits for a bot that is down, although it is older than 24 hours.
    bot.respond = lambda events: 503
    started = admin.rpc("channel_ingress.replay", until="2d", **CONSENT)
    service.wait(old[0], "ready", "runtime_unavailable")
    service.advance(60)
    with Inbox(service.home, read_only=True) as inbox:
        inbox.now = service.now()
        assert retention.expired_payloads(inbox, 10) == []
        assert lookup.stuck(inbox, inbox.now - 900) == {}
    admin.rpc("channel_ingress.replay_cancel", replay_id=started["replay_id"])
    service.post(line.unsend(old[0]))
    service.wait(old[0], "closed", "unsent")
    assert (finished(admin)["status"], service.row(old[1])["attempt"]) == ("cancelled", 2)

    service.advance(5 * 86400)
    wait_for(lambda: not service.sql("SELECT 1 FROM ingress_kept WHERE seq <= 3"))
    service.stop()
    assert not service.stored("old 0") and not service.stored("old 1") and service.stored('"live"')


def test_an_employee_answers_a_replay_by_push_with_merged_messages_and_without_commands(service, line, user):
    service.scripted()
    service.switch(keep_payload_days=1, line_paused=True, line_late_reply="button")
    service.start()
    sent = [service.say(user, text) for text in ("one", "two", "/new")]
    service.wait_for_snapshot(sent[-1])
    service.switch(line_paused=False)
    service.wait(sent[-1], "completed")
    failed = service.wait(service.say(line.user(), "fail, then closed"), "undelivered")
    admin = dashboard.admin(service)
    seen = {"expected_revision": failed["revision"], "expected_attempt": failed["attempt"]}
    admin.rpc("channel_ingress.resolve", ingress_id=failed["id"], action="close", note="done", **seen)
    assert dashboard.colleague(service, "manager").refused("channel_ingress.payload", ingress_id=failed["id"])

    admin.rpc("channel_ingress.replay", since="1h", **CONSENT)
    assert finished(admin)["results"] == {"completed": 1, "command": 1}
    first, _, again = service.turns()
    assert again == first and "2. two" in again
    assert service.attempts(sent[0])[-1]["delivered_via"] == "push"
    assert [row["seq"] for row in service.sql("SELECT seq FROM ingress_kept")] == [1, 2, 3]

    service.switch(keep_payload_days=0)
    service.ask(user, "never kept")
    assert not service.sql("SELECT 1 FROM ingress_kept WHERE seq > 3")
    assert admin.refused("channel_ingress.replay", since="1h", **CONSENT)["code"] == "nothing_kept"
    wait_for(lambda: not service.sql("SELECT 1 FROM ingress_kept"))


@pytest.mark.parametrize("period", [("--until", "8d"), ("--since", "2999-01-01T09:30")])
def test_a_period_from_which_nothing_can_be_kept_is_refused(service, period):
    service.switch(keep_payload_days=7)
    done = service.cli(*OPS, "replay", *period, "--dry-run")
    assert done.returncode == 1 and "not within the last 7 day(s)" in done.stderr


def test_lists_and_batches_are_narrowed_by_time_and_account(service, line):
    other = line.add_account()
    entry = {"name": "shop", "channel_token": other.token, "channel_secret": other.secret}
    service.configure(channels={"line": {"accounts": [entry]}})
    settings = Settings(service.home)
    with Inbox(service.home) as inbox:
        ids = [event.id for event in park(inbox, line, "undelivered", "turn_failed", count=3)]
        change = "UPDATE ingress_events SET {} WHERE seq = {}"
        inbox.db.execute(change.format("received_at = 1772328600", 1))
        inbox.db.execute(
            change.format("account = 'Ushop', credential = ?", 2),
            (settings.latest().accounts.usable[1].credential,),
        )
        inbox.db.execute(
            "INSERT INTO ingress_signers SELECT credential, account, seq FROM ingress_events WHERE seq = 2"
        )

        def listed(**filters):
            return [ids.index(one["id"]) for one in reports.list_events(inbox, settings, **filters)["events"]]

        assert listed(since="1H") == [2, 1]
        assert listed(since="2026-03-01T09:30+08:00", until="2026-03-01 01:31Z") == [0]
        assert listed(account="Shop") == [1]
        for wrong in (
            {"since": "yesterday"},
            {"since": "1h", "until": "2h"},
            {"account": "x"},
            {"until": True},
        ):
            with pytest.raises(Refused, match=r"since|until|no account named x"):
                listed(**wrong)
    batch = service.json(
        *OPS, "batch", "--action", "close", "--status", "undelivered", "--until", "1d", "--dry-run"
    )
    assert [one["id"] for one in batch["events"]] == ids[:1]
