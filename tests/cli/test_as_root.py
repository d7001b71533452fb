"""`sudo duduclaw ...` on a home that is the service user's."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.service import Service

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

NOBODY = 65534
# This checkout and its Python may be closed to that user, as an installed release is not.
PRELOAD = """
import encodings.utf_8_sig, encodings.idna, _strptime, importlib, pkgutil, os
for package in ("cli", "simulator", "ingress"):
    for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if found.name != "cli.__main__":
            importlib.import_module(found.name)
from ingress.platform.translations import load_catalogue
load_catalogue("operator", "zh-TW")
if "AS_USER" in os.environ:
    import cli.main
    os.setuid(int(os.environ["AS_USER"]))
    cli.main.main()
import tests.launch
"""


@pytest.fixture
def service():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    with Service(folder) as service:
        service.command = lambda *words: [sys.executable, "-c", PRELOAD, *map(str, words)]
        for path in (service.home.root, *service.home.root.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        yield service
    shutil.rmtree(folder)


def test_root_leaves_only_files_of_the_homes_owner(service, tmp_path):
    # Only root can reach tmp_path.
    archive = tmp_path / "backup.tar.gz"
    for words in (
        ("pair",),
        ("pause",),
        ("user", "add", "a@example.com", "--password-stdin"),
        ("export", "--out", service.home.root / "inside.tar.gz"),
        ("export", "--out", archive),
        ("restore", archive),
    ):
        done = service.cli(*words, input="correct horse battery\n")
        assert done.returncode == 0, done.stderr
    assert {path.lstat().st_uid for path in service.home.root.rglob("*")} == {NOBODY}
    assert archive.stat().st_uid == 0 and service.home.users.exists()

    os.chown(service.home.users, 0, 0)
    assert "the service cannot use users.db" in service.cli("doctor").stdout


def test_another_user_is_told_to_use_sudo(service):
    done = service.cli("status", env={"AS_USER": "65533"})
    assert done.returncode == 1 and "run this with sudo" in done.stderr
    assert service.cli("status", "--help", env={"AS_USER": "65533"}).returncode == 0
