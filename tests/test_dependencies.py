"""pyproject.toml declares what the source imports, and constraints.txt pins it."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.service import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
OURS = {pattern.rstrip("*") for pattern in PROJECT["tool"]["setuptools"]["packages"]["find"]["include"]}


def name_of(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


DECLARED = set(
    map(name_of, PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["postgres"])
)


def imported_names():
    for path in (path for package in OURS for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_imported_package_is_declared():
    providers = packages_distributions()
    modules = {name.partition(".")[0] for name in imported_names()} - OURS - sys.stdlib_module_names
    assert "falcon" in modules
    assert {module for module in modules if DECLARED.isdisjoint(map(name_of, providers[module]))} == set()


def test_no_private_name_of_a_library_is_imported():
    foreign = [name for name in imported_names() if name.partition(".")[0] not in OURS]
    assert [name for name in foreign if re.search(r"(^|\.)_[^_]", name)] == []


def test_every_declared_package_is_pinned():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert DECLARED - {name_of(line) for line in lines if "==" in line and line[0] != "#"} == set()
