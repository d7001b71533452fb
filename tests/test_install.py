"""A built wheel and a git URL each install away from the checkout, and run the demo."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.programs import need
from tests.service import ROOT

_PASSED_ON = (
    "PIP_",
    "SSL_CERT_",
    "REQUESTS_CA_BUNDLE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "XDG_CONFIG_DIRS",
)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_runs_the_demo(tmp_path, source):
    if source == "git":
        need("git")
    bare = {"HOME": str(tmp_path), "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
    for_pip = bare | {
        name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)
    }

    def run(*command, cwd=tmp_path, env=for_pip):
        done = subprocess.run(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # The files as they are now, committed or not. Building would leave its droppings in the checkout.
    copy = tmp_path / "source"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    )
    pip = (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", copy)
        [wanted] = (tmp_path / "dist").glob("*.whl")
    else:
        shutil.copy(ROOT / ".gitignore", copy)
        run("git", "init", cwd=copy)
        run("git", "add", ".", cwd=copy)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-m",
            "all",
            cwd=copy,
        )
        wanted = f"git+{copy.as_uri()}"
    venv.create(tmp_path / "venv", symlinks=True)
    constraints = ("--constraint", ROOT / "constraints.txt")
    run(*pip, "--python", "venv/bin/python", "install", "--no-compile", *constraints, wanted)
    shutil.rmtree(copy)

    shown = run(tmp_path / "venv/bin/duduclaw", "demo", env=bare)
    assert shown.count("   ok  ") == 7 and "Password" in shown
    assert not (tmp_path / ".duduclaw").exists()
