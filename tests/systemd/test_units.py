import os
import re
import subprocess
import sys

from tests.programs import need
from tests.service import ROOT

SYSTEMD = ROOT / "systemd"


def run(folder, *command):
    environment = {"HOME": str(folder), "PATH": os.defpath, "LANG": "C.UTF-8"}
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


def test_systemd_has_nothing_to_say_about_the_units(tmp_path):
    for unit in SYSTEMD.glob("duduclaw*.s*"):
        text = unit.read_text().replace("/opt/duduclaw/current/bin/duduclaw", sys.executable)
        (tmp_path / unit.name).write_text(text)
    done = run(
        tmp_path,
        need("systemd-analyze"),
        "verify",
        "./duduclaw.service",
        "./duduclaw.socket",
        "./duduclaw-edge.service",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_exposure_is_at_most_three(tmp_path):
    done = run(tmp_path, need("systemd-analyze"), "security", "--offline=true", SYSTEMD / "duduclaw.service")
    assert float(re.search(r"Overall exposure level for duduclaw.service: ([\d.]+)", done.stdout)[1]) <= 3


def test_the_scripts_pass_shellcheck(tmp_path):
    done = run(tmp_path, need("shellcheck"), SYSTEMD / "install.sh", SYSTEMD / "duduclaw")
    assert done.returncode == 0, done.stdout


def test_the_installer_copies_every_package():
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests"}
    assert packages <= set(
        re.search(r"-c pyproject.toml (.*) \|", (SYSTEMD / "install.sh").read_text())[1].split()
    )
