"""Going back to a backup under load, and moving to a new home."""

import shutil
import subprocess
import tarfile
import time
from contextlib import closing

import apsw


def restore(stage, dice):
    """What arrives between the backup and the restore is only in the replaced inbox, as documented."""
    stage.ledger.restore_steps += 1
    archive = _export(stage)
    command = stage.command("restore", archive)
    with subprocess.Popen(
        command, env=stage.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as restoring:
        while restoring.poll() is None and not stage.home.restore_marker.exists():
            time.sleep(0.01)
        if killed := dice.random() < 0.5:
            time.sleep(dice.uniform(0, 1.5))
            stage.kill()
        said = restoring.communicate(timeout=90)[0]
    assert restoring.returncode == 0, said
    stage.ledger.restore_steps += 1
    [replaced] = (stage.home.root / "restore").glob("replaced-*")
    with tarfile.open(archive) as tar:
        member = next(one for one in tar if one.name.endswith(stage.home.inbox.name))
        (backup := stage.folder / "backup.db").write_bytes(tar.extractfile(member).read())
    stage.ledger.forgotten |= _ids(replaced / stage.home.inbox.name) - _ids(backup)
    shutil.rmtree(replaced)
    if killed:
        assert stage.restart(), stage.log


def move(stage):
    """Nothing is held or lost, so every rule goes on applying."""
    stage.stop()
    archive = _export(stage, "--final")
    shutil.rmtree(stage.home.root)
    done = stage.cli("restore", archive)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(stage.home.root / "restore", ignore_errors=True)
    assert stage.restart(), stage.log


def _export(stage, *options):
    done = stage.cli("export", "--out", archive := stage.folder / "archive.tar.gz", *options)
    assert done.returncode == 0, done.stderr
    return archive


def _ids(inbox):
    with closing(apsw.Connection(str(inbox))) as connection:
        return {ingress_id for (ingress_id,) in connection.execute("SELECT id FROM ingress_events")}
