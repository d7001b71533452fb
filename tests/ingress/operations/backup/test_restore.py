import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup import marker, swapping
from ingress.platform.home import Home
from supervisor import restore as restore_module
from tests.dashboard import admin
from tests.service import wait_for

HELD = "restored_from_backup"
OPS = ("ops", "channel-ingress")


def state(service, event):
    row = service.row(event)
    return row["status"], row["reason"]


def export(service):
    return service.json("export", "--out", service.folder / "backup.tar.gz")["path"]


def waiting_in_a_backup(service, user):
    """An event that the backup has as waiting, and that has been answered since."""
    service.scripted()
    service.switch(line_paused=True)
    service.start()
    service.wait_for_snapshot(event := service.say(user, "once"))
    archive = export(service)
    service.switch(line_paused=False)
    service.wait(event, "completed")
    return event, archive


def test_what_was_waiting_is_held_before_any_worker_starts_and_only_once(service, line):
    service.switch(line_paused=True)
    service.start()
    before = [
        ("ready", None, "quarantined", HELD),
        ("claimed", None, "quarantined", HELD),
        ("failed_before_dispatch", "late_reply_expired", "quarantined", HELD),
        ("quarantined", "revalidation_unavailable", "quarantined", HELD),
        ("quarantined", "snapshot_unavailable", "quarantined", HELD),
        ("dispatching", None, "uncertain", HELD),
        ("quarantined", "account_route_authorization_changed", None, None),
        ("uncertain", "worker_lost", None, None),
        ("undelivered", "turn_failed", None, None),
        ("completed", None, None, None),
    ]
    events = [service.say(line.user(), "hello") for _ in before]
    service.wait_for_snapshot(events[-1])
    service.stop()
    for event, (status, reason, *_) in zip(events, before, strict=True):
        lease = 1 if status in ("claimed", "dispatching") else None
        query = "UPDATE ingress_events SET status = ?, reason = ?, lease = ? WHERE id = ?"
        service.sql(query, status, reason, lease, service.id_of(event))
    service.switch(line_paused=False)
    service.home.restore_marker.touch()

    service.start()
    assert [state(service, one) for one in events] == [one[2:] if one[2] else one[:2] for one in before]
    assert not service.home.restore_marker.exists() and not line.sent
    assert service.log.rindex("event_quarantined") < service.log.rindex("process_started process=webhook")
    feed = "SELECT metadata FROM ingress_activity WHERE type = 'channel_ingress_restored_held'"
    assert json.loads(wait_for(lambda: service.advance(1) or service.sql(feed))[0]["metadata"])["count"] == 5

    service.switch(line_paused=True)
    later = service.say(line.user(), "later")
    service.stop()
    service.switch(line_paused=False)
    service.start().wait(later, "completed")


def test_no_turn_answer_or_approval_of_a_backup_acts_by_itself(service, line):
    service.scripted(safe_to_repeat=True)
    service.switch(line_worker_slots=4)
    service.start()
    operator, (running, poor, failing) = admin(service), (line.user() for _ in range(3))
    service.employee("plain", runtime={"provider": "command", "command": ["false"]})
    service.access(bindings={failing: "plain"})
    failed = service.wait(service.say(failing, "fail"), "undelivered")
    command = (*OPS, "rerun", failed["id"], "--note", "again", "--confirm-duplicate-risk")
    operator.approve(service.json(*command)["approval_id"])
    line.quota = 0
    service.wait(
        saved := service.post(line.redelivered(line.text(poor, "saved"))),
        "undelivered",
        "push_quota_exceeded",
    )
    line.quota = None
    turn = service.say(running, "sh:duduclaw turn approve go")
    wait_for(lambda: line.texts(running))
    archive = export(service)
    service.kill()

    assert service.cli("restore", archive).returncode == 0
    # The original may have spent the approval, and only a start voids it.
    assert service.json(*command)["error"]["code"] == "restore_not_held"
    sent, turns = len(line.sent), service.turns()
    service.start()
    assert state(service, turn) == ("uncertain", HELD) and state(service, saved) == ("undelivered", HELD)
    service.ask(poor, "next")
    assert line.texts(poor) == ["re: next"]
    assert service.cli(*command).returncode == 3
    resend = service.cli(*OPS, "resend", service.id_of(saved), "--note", "again")
    assert resend.returncode == 1 and "duplicate risk" in resend.stderr
    assert service.turns() == [*turns, "next"] and len(line.sent) == sent + 1


def test_a_running_service_restarts_into_the_backup(service, line, user):
    event, archive = waiting_in_a_backup(service, user)
    supervisor = service.process.pid
    service.wait(service.say(busy := line.user(), "hold:a"), "dispatching")
    with subprocess.Popen(service.command("restore", archive), env=service.environment) as restore:
        wait_for(lambda: service.logged("service_stopping"))
        # It waits on the socket, and is stored in the inbox that stays.
        poster = ThreadPoolExecutor(1).submit(service.post, meanwhile := line.text(line.user(), "meanwhile"))
        service.open_gate("a")
    assert restore.returncode == 0 and poster.result(30) and service.process.pid == supervisor
    assert line.texts(busy) == ["re: hold:a"]
    service.switch(line_paused=False)
    service.wait(meanwhile, "completed")
    assert state(service, event) == ("quarantined", HELD) and line.texts(user) == ["re: once"]
    assert not service.logged("process_died")


def test_the_rpc_backs_up_and_restores_and_a_held_event_can_only_be_rerun(service, line, user):
    service.switch(line_paused=True)
    service.start()
    operator = admin(service)
    service.wait_for_snapshot(event := service.say(user, "once"))
    made = operator.rpc("device.backup_create")
    for name in ("../config.toml", str(service.home.config), "nothing", 7, None):
        assert operator.refused("device.backup_restore", name=name)["code"] == "not_found"
    assert operator.rpc("device.backup_restore", name=made["name"])["staged"]
    wait_for(lambda: len(service.logged("service_ready")) == 2)

    service.switch(line_paused=False)
    row = service.wait(event, "quarantined", HELD)
    seen = {"ingress_id": row["id"], "expected_revision": row["revision"], "expected_attempt": row["attempt"]}
    for action, code in (("retry", "may_have_run"), ("rerun", "confirmation_required")):
        assert operator.refused("channel_ingress.resolve", **seen, action=action, note="n")["code"] == code
    operator.rpc("channel_ingress.resolve", **seen, action="rerun", note="n", confirm_duplicate_risk=True)
    service.wait(event, "completed")
    assert line.texts(user) == ["once"]


def test_an_archive_unpacked_by_hand_over_a_crashed_home_holds_its_events(service, line, user):
    event, archive = waiting_in_a_backup(service, user)
    service.kill()
    subprocess.run(["tar", "-C", service.home.root, "-xf", archive], check=True, env={"PATH": os.defpath})
    service.switch(line_paused=False)
    service.start()
    assert state(service, event) == ("quarantined", HELD) and line.texts(user) == ["re: once"]
    assert service.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_a_new_host_needs_only_the_archive(service, user):
    event, archive = waiting_in_a_backup(service, user)
    service.stop()
    service.home.root.rename(service.folder / "old")
    assert service.cli("restore", archive).returncode == 0
    assert service.home.restore_marker.exists() and service.home.root.stat().st_mode & 0o777 == 0o700
    assert state(service.start(), event) == ("quarantined", HELD)


def test_a_marker_that_cannot_be_written_stops_the_restore_before_anything_moves(service, user):
    event, archive = waiting_in_a_backup(service, user)
    service.home.restore_marker.mkdir()
    inode = service.home.inbox.stat().st_ino
    done = service.cli("restore", archive)
    assert done.returncode == 1 and "marker channel_ingress.restored cannot be written" in done.stderr
    operator = admin(service)
    name = operator.rpc("device.backup_create")["name"]
    assert operator.refused("device.backup_restore", name=name)["code"] == "marker_unwritable"
    assert service.home.inbox.stat().st_ino == inode and not list(service.home.restore.iterdir())
    assert state(service, event) == ("completed", None)


def test_nothing_is_swapped_under_a_program_that_has_a_database_open(service, user):
    event, archive = waiting_in_a_backup(service, user)
    with (
        Inbox(service.home, read_only=True),
        subprocess.Popen(
            service.command("restore", archive), env=service.environment, stderr=subprocess.PIPE, text=True
        ) as restore,
    ):
        wait_for(lambda: service.logged("service_stopping"))
        # Only the wait for the database is hurried. The stop and the next start have time limits too.
        wait_for(lambda: not psutil.Process(service.process.pid).children())
        service.hurry((service.home.restore / "outcome").exists)
        restore.wait(60)
        assert (
            restore.returncode == 1 and "another program has channel_ingress.db open" in restore.stderr.read()
        )
    wait_for(lambda: len(service.logged("service_ready")) == 2)
    assert state(service, event) == ("completed", None) and not service.logged("restore_held")
    assert service.ask(user, "still here") == "re: still here"


def test_a_half_done_restore_keeps_other_commands_out(service):
    (service.home.restore / "leaving").mkdir(parents=True)
    assert "half done" in service.cli("pause").stderr


def start_up(home):
    restore_module.swap(Settings(home))
    with Inbox(home) as inbox:
        restore_module.park_restored_events(inbox, lambda: None)


def restore_and_start(home, archive):
    with archive.open("rb") as file:
        swapping.stage(home, "en", file, "test", None)
    start_up(home)


def killed_at(step, home, archive):
    """Whether a restore had to be killed just before its nth change to a folder."""
    if not (pid := os.fork()):
        steps = itertools.count()

        def watch(name, _):
            if name in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(steps) == step:
                os.kill(os.getpid(), 9)

        sys.addaudithook(watch)
        restore_and_start(home, archive)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -9


def kill_at_every_step(original, archive):
    """Prints the state that each kill ends in, once the service has started again."""
    for step in itertools.count():
        home = Home(Path(shutil.copytree(original, f"{original}-{step}", ignore=lambda *_: ["run"])))
        killed = killed_at(step, home, Path(archive))
        start_up(home)
        with Inbox(home) as inbox:
            statuses = [status for (status,) in inbox.db.execute("SELECT status FROM ingress_events")]
        kept = [path.read_text() for path in home.restore.glob("replaced-*/age")]
        left = marker.pending(home) or home.restore_marker.exists()
        print(
            json.dumps([(home.root / "age").read_text(), home.config.exists(), statuses, kept, left]),
            flush=True,
        )
        if not killed:
            return


def test_a_kill_at_any_step_leaves_the_old_home_or_the_held_backup(service, user):
    service.switch(line_paused=True)
    service.write("age", "backup")
    service.start().say(user, "one")
    archive = export(service)
    service.write("age", "current")
    service.say(user, "two")
    service.kill()
    # In a process of its own, since it forks and this one has threads.
    module = "tests.ingress.operations.backup.test_restore"
    script = f"import sys, {module} as t; t.kill_at_every_step(*sys.argv[1:])"
    done = subprocess.run(
        [sys.executable, "-c", script, service.home.root, archive],
        env=service.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    endings = [json.loads(one) for one in done.stdout.splitlines()]
    assert len(endings) > 30
    assert [ending for ending, _ in itertools.groupby(endings)] == [
        ["current", True, ["ready", "ready"], [], False],
        ["backup", True, ["quarantined"], ["current"], False],
    ]
