"""Copies of a home's employees that can be tried out without anything reaching LINE or an operator."""

import shutil
from pathlib import Path

import attrs
import click

from ingress.config.employee import AgentFile, Proactive, Runtime
from ingress.config.schema import Unreadable
from ingress.config.service import Config
from ingress.config.settings import Settings
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.routing.router import main_employee
from simulator.scratch_service import ScratchService

_NOT_FORWARDED = "This employee is a forwarded bot. It answers through LINE itself, so it was not called."
_SECRET_FILE = "secret://file/"


def start_service(home: Home, config: Config, service: ScratchService, user: str) -> list[str]:
    """Start the service with the home's employees, all of whom `user` may call. Returns their ids."""
    scratch = service.home
    for folder in (*home.agents.glob("*/"), *home.presets.glob("*/"), *home.root.glob("agent_resolved/")):
        if folder.is_dir():
            _copy(folder, scratch.root / folder.relative_to(home.root))
    # Read from the copy, since reading an employee that has a preset may write a file.
    view, ready = Settings(scratch).latest(), []
    for folder in sorted(scratch.agents.glob("*")):
        try:
            if employee := view.employee(folder.name):
                settings = _without_side_effects(employee.settings, home, employee.id)
                tables = attrs.asdict(
                    settings,
                    filter=lambda _, value: value is not None,
                    value_serializer=lambda _, __, value: _in_home(home, value),
                )
                service.write(folder / "agent.toml", tables)
                ready += [employee.id] * employee.takes_messages
        except Unreadable as error:
            click.echo(f"{folder.name} is left out: {error}", err=True)
            shutil.rmtree(folder)
    view, named = Settings(scratch).latest(), config.general.default_agent
    if named and view.employee(named) is None:
        raise Refused(f"default_agent is {named}, and there is no usable agents/{named}/agent.toml")
    if not ready:
        raise Refused(f"there is no active employee in {home.agents}")
    service.write(scratch.access, {"global": {"admin_users": [user]}})
    # The real home may choose employees only by accounts and bindings, which are not copied. Then the first
    # employee answers.
    general = attrs.evolve(config.general, default_agent=named or ("" if main_employee(view) else ready[0]))
    switches = {"line_late_reply": config.channel_ingress.line_late_reply}
    service.start(attrs.asdict(general), switches | {"line_workers": 1, "sender_turns_per_hour": 0})
    return ready


def _copy(folder: Path, copy: Path) -> None:
    def unwanted(parent: str, names: list[str]) -> list[str]:
        paths = (Path(parent, name) for name in names)
        # Real users' attachments stay where they are, and a socket or a pipe cannot be copied.
        return [
            path.name
            for path in paths
            if path == folder / "attachments" or not (path.is_symlink() or path.is_dir() or path.is_file())
        ]

    try:
        shutil.copytree(folder, copy, symlinks=True, ignore=unwanted)
        for link in filter(Path.is_symlink, list(copy.rglob("*"))):
            # A relative link that leads out of the folder would lead nowhere from the copy.
            if not (target := (folder / link.relative_to(copy)).resolve()).is_relative_to(folder.resolve()):
                _relink(link, target)
    except OSError as error:
        raise Refused(f"{folder} cannot be copied: {error}") from None


def _relink(link: Path, target: Path) -> None:
    if not link.readlink().is_absolute():
        link.unlink()
        link.symlink_to(target)


def _without_side_effects(settings: AgentFile, home: Home, employee_id: str) -> AgentFile:
    """The settings for an employee's copy.

    Its preset is already applied, it sends no alerts and calls no bot, and its paths still lead to the real
    home.
    """
    runtime = settings.runtime
    if runtime.provider == "webhook":
        runtime = Runtime(provider="command", command=("echo", _NOT_FORWARDED))
    folder = home.agents / employee_id
    command = tuple(str(folder / word) if word.startswith("../") else word for word in runtime.command)
    return attrs.evolve(
        settings,
        agent=attrs.evolve(settings.agent, preset=""),
        runtime=attrs.evolve(runtime, command=command),
        proactive=Proactive(),
    )


def _in_home(home: Home, value: object) -> object:
    """If a setting names a secret's file, make its path absolute, because the copy runs in another home."""
    if isinstance(value, str) and value.startswith(_SECRET_FILE):
        file = home.root / value.removeprefix(_SECRET_FILE)
        if file.exists():
            return f"{_SECRET_FILE}{file}"
    return value
