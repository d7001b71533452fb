"""Reading one employee's effective settings: agent.toml, or agent_resolved/<id>.toml under a preset."""

import os
from contextlib import suppress
from typing import NamedTuple

from ingress.config import environment, schema
from ingress.config.employee import AgentFile, Employee
from ingress.config.schema import Table, Unreadable
from ingress.config.watched import Watched
from ingress.platform.digests import digest
from ingress.platform.home import Home, write_private


class _File(NamedTuple):
    table: Table
    text: str
    employee: Employee | None
    preset: str


def is_folder_name(name: str) -> bool:
    return name.isprintable() and "/" not in name and not name.startswith(".") and 0 < len(name) < 64


class EmployeeFiles:
    def __init__(self, home: Home, employee_id: str) -> None:
        self._home = home
        self._id = employee_id
        self._variables = environment.of(home) if employee_id == environment.EMPLOYEE_ID else {}
        self._own = self._watch(f"agents/{employee_id}/agent.toml", own=True)
        self._resolved = self._watch(f"agent_resolved/{employee_id}.toml")
        self._presets: dict[str, Watched[_File | None]] = {}

    def read(self, *, settled: bool = True) -> Employee | None:
        """None if there is no such employee. Raises Unreadable."""
        read = Watched.settled if settled else Watched.latest
        own = read(self._own)
        if own is None or not own.preset:
            return own.employee if own else None
        if own.preset not in self._presets:
            self._presets[own.preset] = self._watch(f"presets/{own.preset}/preset.toml", preset=True)
        if (preset := read(self._presets[own.preset])) is None:
            raise Unreadable(f"agents/{self._id}/agent.toml: there is no presets/{own.preset}/preset.toml")
        sources = digest(own.text, preset.text)[:16]
        heading = f"# Generated from agent.toml and its preset ({sources}). Edit those.\n"
        if not self._is_resolved(heading):
            self._resolve(heading, _overlay(preset.table, own.table), own.preset)
        resolved = read(self._resolved)
        if resolved is None:
            raise Unreadable(f"agent_resolved/{self._id}.toml has just been removed")
        return resolved.employee

    def _is_resolved(self, heading: str) -> bool:
        try:
            resolved = self._resolved.latest()
        except Unreadable:
            # An invalid file is kept and reported, unless the files that it was made from have changed.
            with suppress(OSError):
                return self._resolved.path.read_bytes().startswith(heading.encode())
            raise
        return resolved is not None and resolved.text.startswith(heading)

    def _resolve(self, heading: str, table: Table, preset: str) -> None:
        # Imported here: it is slow to import, and most installs have no preset.
        import tomlkit

        schema.structure(f"agents/{self._id}/agent.toml with presets/{preset}/preset.toml", table, AgentFile)
        try:
            self._home.agent_resolved.mkdir(mode=0o700, exist_ok=True)
            write_private(self._resolved.path, (heading + tomlkit.dumps(table)).encode())
            # The file was written atomically, so it is backdated and counts as settled at once.
            os.utime(self._resolved.path, (written := self._resolved.path.stat().st_mtime - 2, written))
        except OSError as error:
            raise Unreadable(f"agent_resolved/{self._id}.toml cannot be written: {error.strerror}") from None

    def _watch(self, name: str, *, own: bool = False, preset: bool = False) -> Watched[_File | None]:
        def parse(data: bytes | None) -> _File | None:
            if data is None:
                return None
            table = schema.parse(name, data)
            if preset and "agent" in table:
                raise Unreadable(f"{name}: a preset cannot set [agent]")
            # An editor leaves an empty file if it is stopped between truncating and writing.
            if not table and not preset:
                raise Unreadable(f"{name}: the file is empty; it needs at least [agent]")
            # `table` may be written to agent_resolved/, so the variables stay out of it.
            effective = table if preset else environment.overlay(table, self._variables, environment.AGENT)
            named = (
                schema.structure(name, {"agent": effective.get("agent", {})}, AgentFile).agent.preset
                if own
                else ""
            )
            if named and not is_folder_name(named):
                raise Unreadable(f"{name}: agent.preset must be the name of a folder in presets/")
            employee = None
            if not (preset or named):
                employee = Employee(
                    self._id, self._home.agents / self._id, schema.structure(name, effective, AgentFile)
                )
            return _File(table, data.decode("utf-8-sig"), employee, named)

        return Watched(self._home.root / name, name, parse)


def _overlay(under: Table, over: Table) -> Table:
    return under | {
        key: _overlay(under[key], value)
        if isinstance(under.get(key), dict) and isinstance(value, dict)
        else value
        for key, value in over.items()
    }
