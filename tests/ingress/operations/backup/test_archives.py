import gzip
import io
import json
import os
import pty
import subprocess
import tarfile
import threading
import zlib
from contextlib import suppress
from pathlib import Path

import apsw
import pytest

from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup import archives, swapping
from ingress.operations.backup.work_area import work_area
from ingress.platform import disk
from ingress.platform.errors import Refused
from tests.service import wait_for


@pytest.fixture
def home(service):
    Inbox(service.home).close()
    return service.home


def create(home):
    return archives.find(home, "en", archives.create(home, "en", "manual", "test")["name"])


def restore(home, data):
    (path := home.root.parent / "given.tar.gz").write_bytes(data)
    with path.open("rb") as file:
        swapping.stage(home, "en", file, "test", None)
    return swapping.finish(home, "en")


def member(name, kind=tarfile.REGTYPE, target="", data=b""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, str(target), len(data)
    return info, io.BytesIO(data)


def repacked(archive, *extra, without=()):
    out = io.BytesIO()
    with tarfile.open(archive) as old, tarfile.open(fileobj=out, mode="w:gz") as new:
        for one in old:
            if one.name not in without:
                new.addfile(one, old.extractfile(one) if one.isreg() else None)
        for info, data in extra:
            new.addfile(info, data)
    return out.getvalue()


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "given" not in path.name
    }


def test_an_export_under_traffic_is_one_instant_and_private(service, line, tmp_path):
    service.switch(line_paused=True)
    service.start()
    done, accepted = threading.Event(), []

    def traffic():
        while not done.is_set():
            accepted.append(service.post(*(line.text(line.user(), "x" * 2000) for _ in range(7))))

    (sender := threading.Thread(target=traffic)).start()
    try:
        before = wait_for(lambda: len(accepted) > 150 and len(accepted))
        report = service.json("export", "--out", out := tmp_path / "out.tar.gz")
    finally:
        done.set()
        sender.join()
    assert out.stat().st_mode & 0o777 == 0o600 and report["bytes"] == out.stat().st_size
    with tarfile.open(out) as tar:
        assert tar.getnames()[0] == "channel_ingress.restored"
        assert not any(one.mode & 0o077 or one.name.startswith("run") for one in tar)
        (tmp_path / "copy.db").write_bytes(tar.extractfile("channel_ingress.db").read())
    copy = apsw.Connection(str(tmp_path / "copy.db"))
    assert (copy.pragma("integrity_check"), copy.pragma("journal_mode")) == ("ok", "wal")
    count = copy.execute("SELECT count(*) FROM ingress_events JOIN ingress_payload USING (seq)").get
    assert count >= before * 7 and count % 7 == 0
    assert not service.home.restore_marker.exists()


def test_files_come_back_as_they_were(service, home, tmp_path):
    folder = home.agents / "assistant"
    service.write("agents/assistant/attachments/聊天/照片.jpg", b"picture")
    os.utime(folder / "attachments/聊天/照片.jpg", (1000, 1000))
    service.write("agents/assistant/tool", b"#!/bin/sh")
    (folder / "tool").chmod(0o4755)
    (folder / os.fsdecode(b"odd\xff")).touch()
    (folder / "link").symlink_to(home.config)
    os.mkfifo(folder / "pipe")
    (tmp_path / "elsewhere.toml").write_text("[global]")
    home.access.symlink_to(tmp_path / "elsewhere.toml")
    archive = create(home)
    service.write("later", "made after the backup")

    replaced = Path(restore(home, archive.read_bytes())["replaced"])
    assert (folder / "attachments/聊天/照片.jpg").stat().st_mtime == 1000
    assert (folder / "tool").stat().st_mode & 0o7777 == 0o700
    assert (folder / os.fsdecode(b"odd\xff")).exists() and not (folder / "pipe").exists()
    # An employee's link stays a link, and the operator's is followed.
    assert (folder / "link").readlink() == home.config
    assert not home.access.is_symlink() and home.access.read_text() == "[global]"
    assert not (home.root / "later").exists() and (replaced / "later").exists()
    assert archive.exists() and (replaced / "channel_ingress.restored").exists()


def test_what_an_employee_makes_cannot_stop_a_backup(home):
    (home.agents / "assistant").joinpath(*["d"] * 120).mkdir(parents=True)
    assert archives.create(home, "en", "manual", "test")["skipped"] == 1


def test_damaged_and_unsafe_archives_change_nothing(home, tmp_path):
    archive = create(home)
    good, outside, own = archive.read_bytes(), tmp_path / "outside", "agents/assistant"
    outside.mkdir()
    with tarfile.open(archive) as tar:
        database = tar.extractfile("channel_ingress.db").read()

    def swapped(name, data):
        return repacked(archive, member(name, data=data), without=[name])

    def flipped(at):
        return good[:at] + bytes([good[at] ^ 0x10]) + good[at + 1 :]

    def differs(data):
        """Some flips only copy the same zeros from another place."""
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(data) != gzip.decompress(good)
        return True

    huge = member("x", tarfile.XHDTYPE)[0]
    huge.size = 1 << 32
    cases = {
        "damaged": [
            b"",
            b"text",
            good[:-4],
            good[: len(good) // 2],
            gzip.compress(huge.tobuf(tarfile.USTAR_FORMAT)),
        ],
        "damaged|unsafe": filter(differs, map(flipped, range(20, len(good), len(good) // 20))),
        "unsafe": [
            repacked(archive, member("../outside/x")),
            repacked(archive, member(f"{own}/../../../../../outside/x")),
            repacked(archive, member(f"{outside}/x")),
            repacked(archive, member("out", tarfile.SYMTYPE, outside), member("out/x")),
            repacked(archive, member(f"{own}/out", tarfile.SYMTYPE, outside), member(f"{own}/out/x")),
            repacked(archive, *(member(f"{own}/{one}", tarfile.SYMTYPE, outside) for one in ("a", "a/b"))),
            repacked(archive, member("users.db", tarfile.SYMTYPE, outside / "x")),
            repacked(archive, member(f"{own}/hard", tarfile.LNKTYPE, "config.toml")),
            repacked(archive, member(f"{own}/device", tarfile.CHRTYPE)),
            repacked(archive, member("run/service.lock")),
            repacked(archive, member("config.toml")),
        ],
        "not made by duduclaw": [repacked(archive, without=["channel_ingress.restored"])],
        "could not start": [swapped("config.toml", b"[oops")],
        r"channel_ingress\.db: ": [
            swapped("channel_ingress.db", database[:8192] + b"\xff" * (len(database) - 8192))
        ],
        "later release": [
            swapped("channel_ingress.db", database[:60] + bytes([0, 0, 0, 99]) + database[64:])
        ],
    }
    before = files(tmp_path)
    for cause, given in cases.items():
        for data in given:
            with pytest.raises(Refused, match=cause):
                restore(home, data)
    assert files(tmp_path) == before and not list(outside.iterdir())


def test_a_backup_never_fills_the_disk_or_copies_damage(home, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Refused, match="too little room"):
        patch.setattr(disk, "RESERVE_BYTES", 1 << 60)
        create(home)
    with work_area(home, "en", None), pytest.raises(Refused, match="under way"):
        create(home)
    with home.inbox.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 8192)
    with pytest.raises(Refused, match=r"channel_ingress\.db"):
        create(home)
    assert not list(home.backups.iterdir()) and not list(home.restore.iterdir())


def test_export_replaces_only_an_archive_and_refuses_an_employee(service, home, tmp_path):
    config = home.config.read_bytes()
    assert "is not an archive" in service.cli("export", "--out", home.config).stderr
    assert "No such file" in service.cli("export", "--out", tmp_path / "no/folder.tar.gz").stderr
    out = tmp_path / "out.tar.gz"
    for _ in range(2):
        assert service.cli("export", "--out", out).returncode == 0
    for words in (("export", "--out", tmp_path / "other"), ("restore", out)):
        assert "for operators" in service.cli(*words, env={"DUDUCLAW_AGENT_ID": "assistant"}).stderr
    assert home.config.read_bytes() == config and not (tmp_path / "other").exists()
    assert [json.loads(one)["event_type"] for one in home.audit.read_text().splitlines()] == [
        "backup_created"
    ] * 2


def test_a_terminal_gets_progress_bars(service, home, tmp_path):
    screen, terminal = pty.openpty()
    command = service.command("export", "--out", tmp_path / "out.tar.gz")
    with subprocess.Popen(command, env=service.environment | {"TERM": "xterm"}, stderr=terminal) as export:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while True:
                shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert export.returncode == 0 and b"Packing" in shown and b"100%" in shown


def test_the_schedule_keeps_its_count_across_restarts_and_reports_failure(service, home):
    def scheduled():
        return [path.name for _, path in archives.stored_archives(home, "scheduled")]

    manual = create(home)
    service.configure(backup={"schedule_enabled": True, "interval_hours": 6, "retention_count": 2})
    service.start()
    wait_for(lambda: service.logged("backup_created"))
    seen = scheduled()
    service.stop()
    service.start()
    for _ in range(2):
        service.advance(6 * 3600 + 60)
        seen.append(wait_for(lambda: set(scheduled()) - set(seen)).pop())
    wait_for(lambda: scheduled() == seen[1:])
    assert manual.exists() and len(service.logged("backup_created")) == 3

    home.restore.rmdir()
    home.restore.touch()
    service.advance(7 * 3600)
    wait_for(lambda: service.sql("SELECT 1 FROM ingress_activity WHERE type = 'backup_failed'"))
    assert scheduled() == seen[1:]
