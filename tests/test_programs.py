"""What the suite does when an optional program is missing."""

import subprocess
import sys

import pytest

from tests.service import ROOT

SANDBOX_TEST = "tests/workers/runtimes/test_sandbox.py::test_only_its_own_folder_and_conversation_are_there"


@pytest.mark.parametrize(
    ("bwrap", "ci", "code", "said"),
    [
        (None, "", 0, "1 skipped for want of bwrap (it is not installed)"),
        (
            "echo No permissions >&2; exit 1",
            "false",
            0,
            "bwrap (it cannot make a sandbox here: No permissions)",
        ),
        (None, "true", 1, "Failed: needs the program bwrap"),
    ],
)
def test_a_missing_program_is_named(tmp_path, bwrap, ci, code, said):
    if bwrap:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (tmp_path / "bwrap").chmod(0o700)
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            f"--basetemp={tmp_path}/inner",
            SANDBOX_TEST,
        ],
        env={"HOME": str(tmp_path), "PATH": str(tmp_path), "CI": ci, "COLUMNS": "300"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout
    assert said in done.stdout.splitlines()[-2]
