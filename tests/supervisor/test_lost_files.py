"""Files that are deleted, moved or replaced under a running service, or found without their partners."""

import shutil
import signal
import subprocess

import pytest

from ingress.conversations import history
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.platform import instance, sqlite
from ingress.platform.errors import Refused
from tests.operating import Pager
from tests.service import wait_for


def problems(service):
    return service.http.get(f"{service.url}/healthz").json()["problems"]


def database_files(service):
    return {path.name: path.read_bytes() for path in service.home.root.glob("*.db*")}


def delete(*suffixes):
    def damage(home):
        for suffix in suffixes:
            (home.root / f"{home.inbox.name}{suffix}").unlink()

    return damage


def replace_database(home):
    shutil.copy(home.inbox, home.root / "copy").replace(home.inbox)


def swap_home(home):
    subprocess.run(["cp", "-a", home.root, f"{home.root}.new"], check=True)
    home.root.rename(f"{home.root}.old")
    home.root.with_suffix(".new").rename(home.root)


@pytest.mark.parametrize(
    "damage",
    [delete("", "-wal", "-shm"), delete(""), delete("-wal"), delete("-shm"), replace_database, swap_home],
    ids=["all", "database", "wal", "shm", "replaced", "home"],
)
def test_a_lost_inbox_gives_503_and_an_alert(service, line, user, damage):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        service.start()
        service.ask(user, "before")
        damage(service.home)
        assert line.post(line.text(user, "after")) == 503
        assert "inbox_moved" in problems(service)
        wait_for(lambda: pager.texts)
    assert "[inbox_moved]" in pager.texts[0] and service.logged("channel_ingress_unavailable")
    assert len(line.texts(user)) == 1


def test_new_children_make_no_new_inbox(service, line, user):
    service.start()
    delete("", "-wal", "-shm")(service.home)
    earlier = set(service.pids(""))
    service.signal("")
    wait_for(lambda: earlier.isdisjoint(service.pids("")))
    assert line.post(line.text(user, "after the crashes")) == 503

    service.switch(line_workers=3)
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: service.pids("worker-3"))
    assert line.post(line.text(user, "after the reload")) == 503
    service.stop()
    assert database_files(service) == {}


def test_work_goes_on_when_the_file_is_put_back(service, line, user):
    service.start()
    service.home.inbox.rename(aside := service.folder / "aside")
    earlier = set(service.pids(""))
    service.signal("")
    wait_for(lambda: earlier.isdisjoint(service.pids("")))
    event = line.text(user, "hi")
    assert line.post(event) == 503
    aside.rename(service.home.inbox)
    service.wait(service.post(event), "completed")
    wait_for(lambda: not problems(service))


def test_events_in_a_deleted_wal_are_kept(service, line):
    service.switch(line_paused=True)
    service.start()
    events = [service.say(line.user(), "hi") for _ in range(5)]
    delete("-wal")(service.home)
    service.stop()
    service.switch(line_paused=False)
    service.start()
    for event in events:
        service.wait(event, "completed")


def test_a_swapped_home_runs_each_waiting_turn_once(service, line, user):
    service.scripted()
    service.switch(line_paused=True)
    service.start()
    service.wait_for_snapshot(event := service.say(user, "hi"))
    # A checkpoint in the middle of the copy would leave the event in neither of the copied files.
    wait_for(lambda: not sqlite.files(service.home.inbox)[1].stat().st_size)
    swap_home(service.home)
    service.switch(line_paused=False)
    wait_for(lambda: service.logged("channel_ingress_unavailable"))
    service.stop()
    assert service.turns() == []
    service.start()
    service.wait(event, "completed")
    assert service.turns() == ["hi"]


def test_a_restore_mends_a_lost_inbox_without_a_restart(service, user):
    service.start()
    assert service.cli("export", "--out", archive := service.folder / "a.tar.gz").returncode == 0
    delete("", "-wal", "-shm")(service.home)
    assert service.cli("restore", archive).returncode == 0
    wait_for(lambda: len(service.logged("service_ready")) == 2)
    assert service.ask(user, "hi")


def test_a_file_that_is_lost_during_a_commit_fails_it(service):
    with Inbox(service.home) as inbox, pytest.raises(Unavailable), inbox.transaction():
        service.home.inbox.unlink()


def test_deleting_the_run_folder_lets_no_second_service_start(service, user):
    service.start()
    service.ask(user, "before")
    shutil.rmtree(service.home.run)
    assert instance.is_running(service.home)
    assert "already running" in service.cli("run").stderr
    service.signal("worker-1")
    assert service.ask(user, "after")


@pytest.mark.parametrize("state", ["empty", "missing"])
def test_a_wal_without_its_inbox_is_refused_untouched(service, user, state):
    service.start()
    service.say(user, "hi")
    service.kill()
    service.home.inbox.write_bytes(b"") if state == "empty" else service.home.inbox.unlink()
    before = database_files(service)
    for command in (["status"], ["doctor"], ["export", "--out", "a.tar.gz"], ["run"]):
        done = service.cli(*command)
        assert done.returncode == 1 and f"it is {state}" in done.stdout + done.stderr
        assert database_files(service) == before


def test_a_wal_without_any_other_database_is_refused_too(service):
    service.home.sessions.touch()
    (service.home.root / "sessions.db-wal").write_bytes(b"frames")
    with pytest.raises(Refused, match="it is empty"):
        sqlite.connect(service.home.sessions, history.MIGRATIONS)
    assert "sessions.db: it is empty" in service.cli("run").stderr
    assert database_files(service) == {"sessions.db": b"", "sessions.db-wal": b"frames"}
