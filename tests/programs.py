"""Programs from outside the project that a test needs."""

import os
import shutil

import pytest


def need(name):
    """Its path. Without it a test is skipped, except in CI, where that would hide a check."""
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
