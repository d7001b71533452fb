"""What is still known of an employee whose agent.toml has been broken since the service started.

It is enough to alert the operator and to ask a customer to wait. No turn is run by it.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import orjson
from attrs import asdict, evolve

from ingress.config import environment, schema
from ingress.config.employee import AgentFile, Employee, Runtime
from ingress.config.salvage import salvage
from ingress.config.schema import Table, Unreadable
from ingress.line.webhook import table
from ingress.platform.home import Home, write_private

_MAX_BYTES = 1 << 16
_TABLES = ("agent", "proactive", "messages")
_HEADING = re.compile(r"\s*\[+\s*([\w.]+)")
# The mistake may be in the line that names the provider, so the word is looked for in the text.
_NAMES_A_BOT = re.compile(r"^(?!.*notify)[^#\n]*\bwebhook\b", re.IGNORECASE | re.MULTILINE)
# Nothing is sent to this address. A notice only needs to know whether the employee is a bot.
_BOT = Runtime(provider="webhook", url="http://bot.invalid")


def read(home: Home, employee_id: str) -> Employee | None:
    """The readable lines of its file, over what is remembered of it. None if there is neither."""
    folder = home.agents / employee_id
    text = _text(folder / "agent.toml")
    if table(_parse(text), "agent").get("preset"):
        # The generated file has the whole settings, as they were before the mistake.
        text = _text(home.agent_resolved / f"{employee_id}.toml") or text
    earlier = table(remembered(home), employee_id)
    if not (text or earlier):
        return None
    written = _parse(text)
    with suppress(Unreadable):
        written = environment.overlay(written, _variables(home, employee_id), environment.AGENT)
    is_bot = _NAMES_A_BOT.search(text) or any(
        table(one, "runtime").get("provider") == "webhook" for one in (written, earlier)
    )
    old, new = (
        salvage({name: table(one, name) for name in _TABLES}, AgentFile) for one in (earlier, written)
    )
    settings = schema.structure(
        "", {name: table(old, name) | table(new, name) for name in _TABLES}, AgentFile
    )
    return Employee(employee_id, folder, evolve(settings, runtime=_BOT) if is_bot else settings)


def remembered(home: Home) -> Table:
    """By the employee's id."""
    with suppress(OSError, ValueError, TypeError):
        return {**orjson.loads(home.last_known.read_bytes())}
    return {}


def remember(home: Home, employees: Iterable[Employee]) -> None:
    known = {employee.id: _essentials(home, employee) for employee in employees}
    if known != remembered(home):
        # On a full disk the earlier copy stays, and the next call tries again.
        with suppress(OSError):
            write_private(home.last_known, orjson.dumps(known))


def _essentials(home: Home, employee: Employee) -> Table:
    """Without the values that come from the environment, which are never written down."""
    own, variables = employee.settings, _variables(home, employee.id)
    tables: dict[str, Table] = {
        "agent": asdict(own.agent),
        "proactive": asdict(own.proactive),
        "messages": own.messages,
        "runtime": {"provider": own.runtime.provider},
    }
    return {
        name: {
            key: value
            for key, value in keys.items()
            if not environment.sets(variables, f"{environment.AGENT}{name}__{key}".upper())
        }
        for name, keys in tables.items()
    }


def _variables(home: Home, employee_id: str) -> environment.Variables:
    return environment.of(home) if employee_id == environment.EMPLOYEE_ID else {}


def _text(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_MAX_BYTES).decode("utf-8-sig", "replace").strip()
    return ""


def _parse(text: str) -> Table:
    """The whole file if it is TOML, and otherwise each line that is TOML by itself."""
    with suppress(Unreadable):
        return schema.parse("", text.encode())
    tables: Table = {}
    current: Table = {}
    for line in text.splitlines():
        if heading := _HEADING.match(line):
            current = tables.setdefault(heading[1].lower(), {})
        else:
            with suppress(Unreadable):
                current |= schema.parse("", line.encode())
    return tables
