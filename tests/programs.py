"""Optional programs. Without one a test is skipped, except in CI, where that would hide a check."""

import functools
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

_NEEDS = "needs the program "


def need(name, *other_names):
    """Its path, under any of its names."""
    search_path = f"{os.environ['PATH']}:/usr/sbin"
    path = next(filter(None, (shutil.which(one, path=search_path) for one in (name, *other_names))), None)
    if not path:
        missing(name, "it is not installed")
    if name == "bwrap" and (trouble := _trouble_with_namespaces(path)):
        missing(name, f"it cannot make a sandbox here: {trouble}")
    return path


def missing(name, why):
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    (pytest.fail if in_ci else pytest.skip)(f"{_NEEDS}{name} ({why})")


def closing_lines(skipped_reports):
    """A line for each missing program. They come from the reports, which pytest-xdist's workers pass on."""
    found = (re.search(f"{_NEEDS}(.+)", report.longrepr[-1]) for report in skipped_reports)
    counts = Counter(one[1] for one in found if one)
    return [f"{count} skipped for want of {program}" for program, count in sorted(counts.items())]


@functools.cache
def _trouble_with_namespaces(bwrap):
    """Containers and some distributions have the program, but forbid what it does."""
    command = [
        bwrap,
        "--unshare-all",
        "--unshare-user",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]
    done = subprocess.run(
        [*command, "true"], env={"PATH": os.defpath}, capture_output=True, text=True, timeout=30
    )
    return done.returncode and (done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}")
