"""What can still be read of an employee whose agent.toml has been broken since the service started.

It is enough to alert the operator and to ask a customer to wait. No turn is run by it.
"""

import re
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from ingress.config import environment, schema
from ingress.config.employee import AgentFile, Employee, Runtime
from ingress.config.salvage import salvage
from ingress.config.schema import Table, Unreadable
from ingress.line.webhook import table
from ingress.platform.home import Home

_MAX_BYTES = 1 << 16
_HEADING = re.compile(r"\s*\[+\s*([\w.]+)")
# The mistake may be in the line that names the provider, so the word is looked for in the text.
_NAMES_A_BOT = re.compile(r"^(?!.*notify)[^#\n]*\bwebhook\b", re.IGNORECASE | re.MULTILINE)
# Nothing is sent to this address. A notice only needs to know whether the employee is a bot.
_BOT = Runtime(provider="webhook", url="http://bot.invalid")


def read(home: Home, employee_id: str) -> Employee | None:
    """None if the file is empty or cannot be opened."""
    folder = home.agents / employee_id
    text = _text(folder / "agent.toml")
    if table(_parse(text), "agent").get("preset"):
        # The generated file has the whole settings, as they were before the mistake.
        text = _text(home.agent_resolved / f"{employee_id}.toml") or text
    if not text:
        return None
    written = _parse(text)
    if employee_id == environment.EMPLOYEE_ID:
        with suppress(Unreadable):
            written = environment.overlay(written, environment.of(home), environment.AGENT)
    is_bot = _NAMES_A_BOT.search(text) or table(written, "runtime").get("provider") == "webhook"
    wanted = {name: table(written, name) for name in ("agent", "proactive", "messages")}
    settings = schema.structure("", salvage(wanted, AgentFile), AgentFile)
    return Employee(employee_id, folder, evolve(settings, runtime=_BOT) if is_bot else settings)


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
