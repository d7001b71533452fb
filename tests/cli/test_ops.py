"""`ops channel-ingress`, as real processes beside the running service."""

import json
import re
import subprocess

import pytest

from ingress.platform.digests import mask
from tests import dashboard
from tests.operating import OPS, Pager, approved, audited, crash, request
from tests.service import wait_for


@pytest.fixture
def admin(service):
    service.scripted()
    return dashboard.admin(service.start())


def terminal(service, *command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(service.command(*OPS, *command), env=service.environment, **pipes)


def cards(admin):
    return admin.rpc("approvals.list")["approvals"]


def test_a_crash_is_rerun_once_after_approval_and_the_chat_moves_again(service, line, user, admin):
    event = crash(service, user)
    behind, ingress_id = service.say(user, "a secret text"), service.id_of(event)
    command = ("rerun", ingress_id[:12], "--note", f"asked {user}", "--provider-receipt", "r-1")
    refused = service.cli(*OPS, *command)
    assert refused.returncode == 1 and "--confirm-duplicate-risk" in refused.stderr
    command += ("--confirm-duplicate-risk",)

    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        service.configure(general={"default_language": "zh-TW"})
        asked = service.cli(*OPS, *command)
        (card,) = cards(admin)
        assert asked.returncode == 3 and "請到儀表板的待辦核准" in asked.stdout and card["id"] in asked.stdout
        assert "asked" not in wait_for(
            lambda: next((text for text in pager.texts if card["id"] in text), None)
        )

    # Neither the chat nor a lesser role decides it.
    service.wait(
        decision := service.say(user, f"approve {card['id']}"), "completed", "decision_unknown_request"
    )
    manager = dashboard.colleague(service, "manager")
    assert manager.refused("approvals.decide", id=card["id"], approve=True)["code"] == "forbidden"
    assert request(service, *command) == card["id"]

    admin.approve(card["id"])
    assert service.row(event)["status"] == "uncertain"
    both = [terminal(service, *command) for _ in range(2)]
    assert sorted(one.communicate() and one.returncode for one in both) == [0, 1]
    service.wait(behind, "completed")
    assert service.turns() == ["hold:crash", "hold:crash", "a secret text"] and cards(admin) == []
    assert line.texts(user)[-2:] == ["re: hold:crash", "re: a secret text"]

    story = service.json(*OPS, "show", ingress_id)
    (consent,) = story["retry_authorizations"]
    assert (consent["action"], consent["confirmed_duplicate_risk"], consent["provider_receipt"]) == (
        "rerun",
        True,
        "r-1",
    )
    assert [(one["run_id"], one["delivered_via"]) for one in story["attempts"]] == [
        (ingress_id, None),
        (consent["run_id"], "push"),
    ]
    outcomes = [entry["details"]["outcome"] for entry in audited(service, "channel_ingress_cli_action")]
    assert sorted(outcomes) == ["applied", "refused", "refused", "requested", "still_pending"]

    service.stop()
    reads = (("list",), ("list", "--json"), ("show", ingress_id), ("show", service.id_of(decision)))
    outputs = [service.cli(*OPS, *read).stdout for read in reads]
    assert all(mask(user) in output for output in outputs) and card["id"] in outputs[-1]
    everything = "".join([*outputs, json.dumps([story, card]), service.home.audit.read_text()])
    assert not any(
        raw in everything for raw in (user, line.destination, "a secret text", event["replyToken"])
    )


def test_pushes_refused_for_quota_are_resent_in_a_batch_with_no_second_turn(service, line, admin):
    line.quota, users = 0, [line.user() for _ in range(3)]
    sent = [service.post(line.redelivered(line.text(user, "hello"))) for user in users]
    ids = [service.wait(event, "undelivered", "push_quota_exceeded")["id"] for event in sent]
    command = ("batch", "--action", "resend", "--status", "undelivered", "--reason", "push_quota_exceeded")
    assert [one["id"] for one in service.json(*OPS, *command, "--dry-run")["events"]] == ids
    assert cards(admin) == []
    admin.approve(request(service, *command, "--note", "a new month"))
    row = service.row(sent[0])
    seen = {"expected_revision": row["revision"], "expected_attempt": row["attempt"]}
    admin.rpc("channel_ingress.resolve", ingress_id=ids[0], action="close", note="no need", **seen)
    line.quota = 200
    done = service.cli(*OPS, *command, "--note", "a new month")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "applied: 2, skipped_changed: 1, failed: 0")
    for event in sent[1:]:
        service.wait(event, "completed")
    assert list(map(line.texts, users)) == [[], ["re: hello"], ["re: hello"]]
    assert len(service.turns()) == 3


def test_wait_applies_the_decision(service, line, user, admin):
    ingress_id = service.wait(service.say(user, "fail please"), "undelivered")["id"]
    for approve, status, said in ((False, 1, "approval_denied"), (True, 0, "closed")):
        waiting = terminal(service, "resolve", ingress_id, "--note", "seen", "--wait", "--json")
        admin.approve(wait_for(lambda: cards(admin))[0]["id"], approve)
        result = json.loads(waiting.communicate(timeout=30)[0])
        assert (waiting.returncode, result.get("status") or result["error"]["code"]) == (status, said)
    wait_for(lambda: not service.stored("fail please"))


def test_under_fail_a_late_retry_is_refused_and_one_approved_earlier_sends_nothing(
    service, line, user, admin
):
    service.switch(line_late_reply="fail")
    event = service.post(line.redelivered(line.text(user, "hello")))
    command = ("resolve", service.wait(event, "failed_before_dispatch")["id"], "--retry", "--note", "again")
    refused = service.cli(*OPS, *command)
    assert refused.returncode == 1 and "line_late_reply" in refused.stderr and cards(admin) == []

    service.switch(line_late_reply="push", line_paused=True)
    assert approved(service, admin, *command)["status"] == "ready"
    service.switch(line_late_reply="fail", line_paused=False)
    service.wait(event, "failed_before_dispatch")
    assert (service.turns(), [call for call in line.calls if call.body]) == ([], [])

    service.switch(line_late_reply="push")
    approved(service, admin, *command)
    service.wait(event, "completed")
    assert [(sent.via, sent.to) for sent in line.sent] == [("push", user)]


def test_a_resend_passes_the_snapshot_check(service, line, user, admin):
    line.quota = 0
    event = service.post(line.redelivered(line.text(user, "hello")))
    ingress_id = service.wait(event, "undelivered")["id"]
    line.quota = None
    service.switch(line_paused=True)
    approved(service, admin, "resend", ingress_id, "--note", "again")
    service.access({"blocked_users": [mask(user)]})
    service.switch(line_paused=False)
    service.wait(event, "quarantined", "account_route_authorization_changed")
    assert line.sent == []


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (("list",), 0, "No events"),
        (("show", "abc"), 1, "12-64 hexadecimal"),
        (("show", "0" * 12), 1, "no event"),
        (("resolve", "0" * 12), 2, "--note"),
        (("batch", "--action", "close", "--status", "ready", "--note", "x"), 2, "--status"),
        (("batch", "--action", "close", "--status", "uncertain", "--note", "x", "--limit", "501"), 2, "500"),
        (("batch", "--action", "close", "--status", "uncertain", "--note", "x"), 1, "no event matches"),
    ],
)
def test_exit_statuses_while_stopped(service, command, status, said):
    done = service.cli(*OPS, *command)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_an_employee_changes_nothing(service):
    before = service.home.config.read_bytes()
    commands = [("pause",), ("resume",), ("pair",), ("pair", "revoke", "x"), ("init",)]
    for command in [*commands, (*OPS, "resolve", "0" * 12, "--note", "x")]:
        done = service.cli(*command, env={"DUDUCLAW_AGENT_ID": "sales"})
        assert done.returncode == 1 and re.search("AI employee", done.stderr)
    (entry,) = audited(service, "channel_ingress_cli_action")
    assert (entry["agent_id"], entry["severity"], entry["details"]["code"]) == (
        "sales",
        "warning",
        "employee_process",
    )
    assert service.home.config.read_bytes() == before and not service.home.inbox.exists()
