"""Which action applies to which event, and what an Admin's call does."""

import json
import re

import pytest

from ingress.conversations.history import History
from ingress.inbox import activity, erasures, events
from ingress.operations import actions, reports, resolve
from ingress.operations.resolve import Filter, Target
from ingress.platform.errors import Refused
from tests.history import exchange, texts
from tests.operating import audited, force, park


def call(inbox, settings, event, action, **more):
    seen = {"expected_revision": event.revision, "expected_attempt": event.attempt}
    params = {"ingress_id": event.id, **seen, "action": action, "note": "checked", **more}
    return resolve.resolve(inbox, settings, "admin@example.com", params)


def refusal(*arguments, **more):
    with pytest.raises(Refused) as raised:
        call(*arguments, **more)
    return raised.value


@pytest.mark.parametrize(
    ("status", "reason", "answer", "allowed", "risky"),
    [
        ("ready", None, None, "", ""),
        ("completed", None, None, "", ""),
        ("closed", "operator_closed", None, "", ""),
        ("failed_before_dispatch", "late_reply_expired", None, "close retry", ""),
        ("undelivered", "turn_failed", None, "close rerun", "rerun"),
        ("undelivered", "turn_failed", {"failure_reason": "turn_failed"}, "close rerun", "rerun"),
        ("undelivered", "revalidation_unavailable", {}, "close rerun resend", "rerun"),
        ("uncertain", "worker_lost", None, "close rerun", "rerun"),
        ("uncertain", "lease_expired", {}, "close rerun resend", "rerun"),
        ("uncertain", "push_delivery_uncertain", {"in_flight": "push"}, "close rerun resend", "rerun resend"),
        ("quarantined", "account_route_authorization_changed", {}, "close release", ""),
        ("quarantined", "payload_retention_expired", None, "close", ""),
        ("quarantined", "snapshot_unavailable", None, "close retry", ""),
        ("quarantined", "revalidation_unavailable", None, "close retry", ""),
        ("quarantined", "restored_from_backup", None, "close rerun", "rerun"),
        ("quarantined", "restored_from_backup", {}, "close rerun resend", "rerun resend"),
    ],
)
def test_the_actions_that_apply(inbox, settings, line, status, reason, answer, allowed, risky):
    for action in actions.ACTIONS:
        event = park(inbox, line, status, reason, answer=answer)
        story = reports.inspect(inbox, settings, event.id[:12].upper())
        assert (story["actions"], story["needs_confirmation"]) == (allowed.split(), risky.split())
        if action in risky:
            for unconfirmed in (False, "true", 1):
                error = refusal(inbox, settings, event, action, confirm_duplicate_risk=unconfirmed)
                assert error.code == "confirmation_required"
        if action in allowed:
            done = call(inbox, settings, event, action, confirm_duplicate_risk=action in risky)
            assert done["status"] == ("closed" if action == "close" else "ready")
            assert (done["run_id"] == event.id) == (action == "close")
        else:
            refusal(inbox, settings, event, action, confirm_duplicate_risk=True)
            assert events.get(inbox, event.seq) == event


def test_a_resend_that_was_held_up_cannot_become_a_retry(inbox, settings, line):
    event = park(inbox, line, "undelivered", "push_rejected", answer={})
    call(inbox, settings, event, "resend")
    with inbox.transaction():
        force(inbox, events.get(inbox, event.seq), "quarantined", "revalidation_unavailable")
    assert reports.inspect(inbox, settings, event.id)["actions"] == ["close", "rerun", "resend"]


def test_after_a_day_only_close_is_left(service, inbox, settings, line):
    event = park(inbox, line, "undelivered", "push_rejected", answer={})
    service.advance(86401)
    assert reports.inspect(inbox, settings, event.id)["actions"] == ["close"]
    assert refusal(inbox, settings, event, "resend").code == "payload_gone"


def test_under_fail_nothing_late_runs_again(service, inbox, settings, line):
    service.configure(general={"default_language": "zh-TW"}, channel_ingress={"line_late_reply": "fail"})
    ran = park(inbox, line, "undelivered", "reply_rejected", answer={})
    unrun = park(inbox, line, "failed_before_dispatch", "budget_exceeded")
    assert reports.inspect(inbox, settings, unrun.id)["actions"] == ["close", "retry"]
    service.advance(61)
    for event, action in ((ran, "rerun"), (ran, "resend"), (unrun, "retry")):
        error = refusal(inbox, settings, event, action, confirm_duplicate_risk=True)
        assert str(error).startswith("回覆期限已過，目前設定為不改用 Push，重新執行不會有回覆；")
    assert call(inbox, settings, ran, "close")["status"] == "closed"


def test_unreadable_settings_leave_only_close(service, inbox, settings, line):
    event = park(inbox, line, "quarantined", "snapshot_unavailable")
    service.write("config.toml", "[broken")
    assert refusal(inbox, settings, event, "retry").code == "settings_unreadable"
    assert "not valid TOML" in reports.list_events(inbox, settings)["settings_problem"]
    assert call(inbox, settings, event, "close")["status"] == "closed"


def test_every_call_is_audited_and_a_bad_one_changes_nothing(service, inbox, settings, line):
    event = park(inbox, line, "uncertain", "worker_lost")
    bad = [
        *({"note": note} for note in (None, " \n", 5, "x" * 1001, "\x1b[2J", "\udc80")),
        *({"ingress_id": value} for value in (event.id[:12], None, "g" * 64)),
        {"expected_revision": True},
        {"expected_attempt": None},
        {"provider_receipt": ["x"]},
    ]
    assert {refusal(inbox, settings, event, "close", **one).code for one in bad} == {"invalid_params"}
    assert refusal(inbox, settings, event, ["close"]).code == "invalid_params"
    assert refusal(inbox, settings, event, "close", ingress_id="0" * 64).code == "not_found"
    for stale in ({"expected_revision": event.revision - 1}, {"expected_attempt": 7}):
        assert refusal(inbox, settings, event, "close", **stale).code == "state_changed"
    call(inbox, settings, event, "close")
    outcomes = [entry["details"]["outcome"] for entry in audited(service, "channel_ingress_resolution")]
    assert outcomes == ["refused"] * (len(bad) + 4) + ["applied"]
    assert service.home.audit.stat().st_mode & 0o777 == 0o600


def test_close_erases_the_history_and_attachments_of_merged_messages_too(
    service, inbox, settings, line, user
):
    leader, follower, other = park(inbox, line, "uncertain", "worker_lost", user=user, count=3)
    with inbox.transaction():
        follower = force(inbox, follower, "merged", merged_into=leader.seq)
    folder = service.home.agents / "assistant/attachments" / leader.chat
    folder.mkdir(parents=True)
    with History(service.home) as history:
        for event in (leader, follower, other):
            (folder / f"{event.message_id}.jpg").touch()
            history.record(event.chat, "assistant", exchange(event.id, "a", event.message_id))
    assert leader.id[:12] in str(refusal(inbox, settings, follower, "close"))
    call(inbox, settings, leader, "close")
    with History(service.home) as history:
        assert texts(history, leader.chat) == [other.id, "a"]
    assert [path.stem for path in folder.iterdir()] == [other.message_id]
    assert service.sql("SELECT seq FROM ingress_payload") == [{"seq": other.seq}]
    assert not erasures.pending(inbox)


def test_an_erasure_that_fails_is_finished_by_the_service(service, inbox, settings, line):
    event = park(inbox, line, "uncertain", "worker_lost")
    service.home.sessions.write_text("not a database" * 100)
    assert call(inbox, settings, event, "close")["status"] == "closed"
    assert erasures.pending(inbox)
    service.home.sessions.unlink()
    service.start()
    line.wait(lambda: not erasures.pending(inbox))


def test_a_batch_takes_the_oldest_that_apply_and_pickups_only_by_name(inbox, settings, line):
    pickup = park(inbox, line, "undelivered", "awaiting_pickup", answer={})
    park(inbox, line, "undelivered", "turn_failed")
    refused = park(inbox, line, "undelivered", "push_quota_exceeded", answer={}, count=3)
    order = actions.order("en", "resend", "why")

    def preview(reason, limit):
        found = reports.preview(inbox, settings, order, Filter("undelivered", reason, limit))
        return [event["id"] for event in found["events"]], sum(found["passed_over"].values())

    assert preview(None, 2) == ([event.id for event in refused[:2]], 2)
    assert preview("awaiting_pickup", 200) == ([pickup.id], 0)
    call(inbox, settings, refused[0], "close")
    targets = list(map(Target.of, refused))
    result = resolve.resolve_many(inbox, settings, "admin", order._asdict(), targets)
    assert result == {
        "applied": [refused[1].id, refused[2].id],
        "skipped_changed": [refused[0].id],
        "failed": [],
    }


def test_pages_and_filters(inbox, settings, line):
    park(inbox, line, "undelivered", "turn_failed", count=200)
    park(inbox, line, "completed", "access_denied", count=2)

    def seqs(**filters):
        page = reports.list_events(inbox, settings, **filters)
        return [event["seq"] for event in page["events"]], page["next_before_seq"]

    assert seqs(limit=999) == (list(range(202, 2, -1)), 3)
    assert seqs(before_seq=3) == ([2, 1], None)
    assert seqs(status="completed") == seqs(reason="Access_Denied ") == ([202, 201], None)
    assert seqs(status="undelivered", reason="turn_failed", limit=1) == ([200], 200)
    assert seqs(status="undelivered", reason="access_denied") == seqs(status="merged") == ([], None)


def test_what_an_event_waits_behind(inbox, settings, line, user):
    head = park(inbox, line, "uncertain", "worker_lost", user=user)
    waiting = park(inbox, line, "ready", None, user=user, count=3)
    park(inbox, line, "undelivered", "turn_failed")
    story, summary = reports.inspect(inbox, settings, waiting[1].id), reports.summary(inbox, settings)
    assert (story["waiting_behind"]["id"], story["ahead"], story["behind"]) == (head.id, 2, 1)
    assert [(one["id"], one["behind"]) for one in summary["blocked"]] == [(head.id, 3)]
    assert (summary["blocked_chats"], summary["oldest_waiting"]["id"]) == (1, waiting[0].id)


def test_line_ids_are_masked_wherever_they_were_typed_and_our_own_ids_never(
    service, inbox, settings, line, user
):
    # Enough that some have a "c" with 32 digits after it, as a group's id does.
    parked = park(inbox, line, "uncertain", "worker_lost", user=user, count=20)
    for event in parked:
        more = {"note": f"asked {user.lower()}", "provider_receipt": user, "confirm_duplicate_risk": True}
        call(inbox, settings, event, "rerun", **more)
    with inbox.transaction():
        activity.add(inbox, "something_new", who=user)
    page, feed = reports.list_events(inbox, settings), reports.activity(inbox, "en")
    shown = (
        json.dumps([page, feed, reports.inspect(inbox, settings, parked[0].id)])
        + service.home.audit.read_text()
    )
    assert user[1:] not in shown and line.destination[1:] not in shown and "a secret text" not in shown
    assert [one["ingress_id"] for one in page["resolutions"]] == [event.id for event in parked[::-1]]
    assert re.fullmatch("#[0-9a-f]{12}", digest := page["events"][0]["conversation"])
    assert page["resolutions"][0]["note"] == f"asked {digest}"
    assert feed["events"][0]["summary"] == f"something new: who={digest}"
