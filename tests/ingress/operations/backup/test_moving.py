"""`export --final`, and what an ordinary restore does with an event that had been refused."""

from ingress.platform.home import Home
from tests.operating import park
from tests.service import wait_for


def test_a_move_holds_nothing_and_retires_the_old_home(service, line):
    service.scripted()
    service.switch(line_late_reply="button")
    service.start()
    slow, waiting, archive = line.user(), line.user(), service.folder / "final.tar.gz"
    service.wait(pickup := service.say(slow, "hold:slow"), "dispatching")
    service.approach_expiry(pickup)
    wait_for(lambda: line.texts(slow))
    service.open_gate("slow")
    service.wait(pickup, "undelivered", "awaiting_pickup")
    service.switch(line_paused=True)
    service.wait_for_snapshot(queued := service.say(waiting, "waiting"))
    refused = service.json("export", "--final", "--out", archive)
    assert refused["error"]["code"] == "service_running" and not archive.exists()
    service.stop()
    assert service.cli("export", "--final", "--out", service.folder / "missing/final.tar.gz").returncode == 1
    assert not service.home.retired_marker.exists()
    assert service.cli("export", "--final", "--out", archive).returncode == 0
    old = service.cli("run")
    assert old.returncode == 1 and f"delete {service.home.retired_marker}" in old.stderr

    service.home = Home(service.folder / "new")
    service.environment["DUDUCLAW_HOME"] = str(service.home.root)
    assert "do not run by themselves" not in service.cli("restore", archive).stdout
    service.switch(line_paused=False)
    service.start().wait(queued, "completed")
    service.say(slow, "and?")
    service.wait(pickup, "completed")
    assert "re: hold:slow" in line.texts(slow) and "re: waiting" in line.texts(waiting)

    # This home has answered since, so the same archive is now an ordinary backup.
    service.stop()
    assert service.cli("restore", archive).returncode == 0
    service.start().wait(queued, "quarantined", "restored_from_backup")


def test_a_retired_home_can_take_its_own_archive_back(service, inbox, line):
    event = park(inbox, line, "failed_before_dispatch", "budget_exceeded")
    inbox.close()
    archive = service.json("export", "--final", "--out", service.folder / "final.tar.gz")["path"]
    assert service.json("restore", archive)["holds_events"] is False
    service.start()
    assert service.sql("SELECT id, reason FROM ingress_events") == [{"id": event.id, "reason": event.reason}]


def test_an_old_refusal_is_held_without_blocking_its_chat(service, inbox, line, user):
    event = park(inbox, line, "failed_before_dispatch", "budget_exceeded", user=user)
    service.home.restore_marker.touch()
    service.start().wait(service.say(user, "hello"), "completed", timeout=10)
    held = service.sql("SELECT status, reason FROM ingress_events WHERE id = ?", event.id)
    assert held == [{"status": "quarantined", "reason": "restored_from_backup"}]
