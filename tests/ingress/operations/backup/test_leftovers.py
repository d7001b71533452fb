"""A backup that is killed leaves no copy of the data for long."""

import os
import shutil
import signal
import subprocess

import apsw
import pytest

from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup.work_area import work_area
from tests.service import wait_for


def interrupt_export(service, out, number):
    """Signal an export that has copied the inbox and now waits for a locked users.db."""
    Inbox(service.home).close()
    holder = apsw.Connection(str(service.home.users))
    holder.execute("BEGIN EXCLUSIVE")
    export = subprocess.Popen(service.command("export", "--out", out), env=service.environment)
    wait_for((service.home.restore / "scratch" / "users.db").exists)
    export.send_signal(number)
    holder.close()
    assert export.wait(60) != 0


def left(service):
    # Unlike Path.rglob, this does not raise when the service removes a folder while it is looking.
    partial = [name for _, _, names in os.walk(service.folder) for name in names if name.endswith(".partial")]
    return [*service.home.restore.iterdir(), *partial]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_export_removes_its_copies(service, number):
    interrupt_export(service, service.folder / "a.tar.gz", number)
    assert left(service) == []


def test_the_next_start_removes_what_a_killed_export_left(service):
    interrupt_export(service, service.home.root / "a.tar.gz", signal.SIGKILL)
    (service.home.restore / "discarded").mkdir()
    assert len(left(service)) == 3
    service.start()
    assert left(service) == []


def test_a_running_service_removes_it_too(service):
    service.start()
    interrupt_export(service, service.home.root / "a.tar.gz", signal.SIGKILL)
    wait_for(lambda: not left(service))


def test_the_next_export_removes_a_partial_archive_outside_the_home(service):
    interrupt_export(service, out := service.folder / "a.tar.gz", signal.SIGKILL)
    assert service.cli("export", "--out", out).returncode == 0
    assert left(service) == []


def test_a_backup_under_way_keeps_its_files_and_its_lock(service):
    with work_area(service.home, "en", None) as bench:
        service.start()
        shutil.rmtree(service.home.run)
        assert "under way" in service.cli("export", "--out", "a.tar.gz").stderr
        assert bench.scratch.exists()
